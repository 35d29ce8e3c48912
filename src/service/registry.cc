#include "service/registry.h"

#include "base/background.h"
#include "base/contained.h"
#include "base/errors.h"
#include "service/log.h"

namespace cloche::service {
namespace {

Error stopping() { return refusal(ErrorKind::kStopping, "the server is stopping"); }

}  // namespace

Expected<void> Registry::check_open() const {
  const std::lock_guard lock(mutex_);
  return closed_ ? stopping() : Expected<void>();
}

Expected<void> Registry::add(const std::shared_ptr<Hosted>& sandbox) {
  const std::lock_guard lock(mutex_);
  if (closed_) {
    return stopping();
  }
  // Whoever has ended it meanwhile has found nothing to forget.
  if (!sandbox->has_ended()) {
    sandboxes_[sandbox->id()] = sandbox;
  }
  return {};
}

void Registry::forget(const Hosted& sandbox) {
  const std::lock_guard lock(mutex_);
  // Another may have taken its id since it ended.
  if (const auto found = sandboxes_.find(sandbox.id());
      found != sandboxes_.end() && found->second.get() == &sandbox) {
    sandboxes_.erase(found);
  }
}

std::shared_ptr<Hosted> Registry::find_any(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  const auto found = sandboxes_.find(id);
  return found == sandboxes_.end() || found->second->has_ended() ? nullptr : found->second;
}

void Registry::work_on(Hosted& sandbox, Work work) {
  if (const auto done = contained([&] { work == Work::kTend ? sandbox.tend() : sandbox.retire(); });
      !done) {
    // Tending is tried again in the next round, but a stop has no next round.
    losses_ += work == Work::kRetire ? 1 : 0;
    std::ignore = contained([&] { log("fault", {{"error", done.error().message}}); });
  }
}

bool Registry::in_background(const std::shared_ptr<Hosted>& sandbox, Work work) {
  auto entry = busy_.end();
  const Expected<void> started = contained([&] {
    entry = busy_.insert(sandbox.get());
    return run_in_background([this, sandbox, work, entry] {
      work_on(*sandbox, work);
      const std::lock_guard lock(mutex_);
      busy_.erase(entry);
      work_ended_.notify_all();
    });
  });
  if (!started && entry != busy_.end()) {
    busy_.erase(entry);
  }
  return static_cast<bool>(started);
}

void Registry::tend() {
  const std::lock_guard lock(mutex_);
  std::erase_if(sandboxes_, [](const auto& entry) { return entry.second->has_ended(); });
  for (const auto& [id, sandbox] : sandboxes_) {
    // A second thread can end a sandbox whose guest keeps the first waiting for a sample.
    const std::size_t threads = busy_.count(sandbox.get());
    if (threads == 0 ? sandbox->needs_tending() : threads == 1 && sandbox->is_overdue()) {
      in_background(sandbox, Work::kTend);
    }
  }
}

void Registry::begin_to_close() {
  std::unique_lock lock(mutex_);
  if (!std::exchange(closed_, true)) {
    // A copy, since a sandbox that ends may leave the map.
    for (const auto& [id, sandbox] : decltype(sandboxes_)(sandboxes_)) {
      if (!sandbox->is_slow_to_retire() || !in_background(sandbox, Work::kRetire)) {
        lock.unlock();
        work_on(*sandbox, Work::kRetire);
        lock.lock();
      }
    }
  }
}

void Registry::close() {
  begin_to_close();
  std::unique_lock lock(mutex_);
  work_ended_.wait(lock, [&] { return busy_.empty(); });
}

}  // namespace cloche::service
