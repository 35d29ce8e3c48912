#include "session/turns.h"

namespace cloche {

bool Turns::enter(const std::function<bool()>& give_up) {
  const std::thread::id self = std::this_thread::get_id();
  std::unique_lock lock(mutex_);
  queue_.push_back(self);
  const auto is_first = [&] { return queue_.front() == self; };
  if (!give_up) {
    changed_.wait(lock, is_first);
  }
  while (!is_first() && !changed_.wait_for(lock, std::chrono::milliseconds(20), is_first)) {
    lock.unlock();
    const bool leaving = give_up();
    lock.lock();
    if (leaving) {
      std::erase(queue_, self);
      changed_.notify_all();
      return false;
    }
  }
  return true;
}

bool Turns::try_enter() {
  const std::lock_guard lock(mutex_);
  if (!queue_.empty()) {
    return false;
  }
  queue_.push_back(std::this_thread::get_id());
  return true;
}

void Turns::leave() {
  const std::lock_guard lock(mutex_);
  queue_.pop_front();
  changed_.notify_all();
}

bool Turns::is_held_by_this_thread() {
  const std::lock_guard lock(mutex_);
  return !queue_.empty() && queue_.front() == std::this_thread::get_id();
}

}  // namespace cloche
