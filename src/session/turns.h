#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace cloche {

/// Lets callers use a session one at a time, in the order in which they came.
class Turns {
 public:
  /// Waits for a turn. False if `give_up`, which may be null and is asked now and then, says so
  /// first.
  bool enter(const std::function<bool()>& give_up);
  bool try_enter();
  void leave();
  bool is_held_by_this_thread();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  /// The first has the turn.
  std::deque<std::thread::id> queue_;
};

}  // namespace cloche
