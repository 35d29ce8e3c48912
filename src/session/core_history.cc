// What a session has done: its history, and what its calls have used.
#include <algorithm>

#include "base/errors.h"
#include "session/core.h"

namespace cloche {

Expected<std::vector<Value>> Session::history() const { return core_->read_history(); }
Usage Session::usage() const { return core_->usage(); }

Expected<std::vector<Value>> Session::Core::read_history() const {
  const Options& own = options();
  if (own.id.empty() && own.name.empty()) {
    return fail(
        "this session has no history: one is kept for a session that has a name, or that is on a "
        "server");
  }
  std::optional<history::Page> page = CLOCHE_TAKE(history::read(own));
  return page ? std::move(page->entries) : std::vector<Value>();
}

Usage Session::Core::usage() const {
  using Millis = std::chrono::duration<double, std::milli>;
  std::unique_lock lock(outside_);
  Usage total = usage_;
  total.cpu_ms += Millis(running_cpu_.load()).count();
  const std::shared_ptr<computer::SharedSandbox> guest = open_guest_;
  lock.unlock();
  if (guest) {
    // Its processes run between calls too.
    Usage now;
    guest->agent().link().fill_usage(now);
    total.cpu_ms = std::max(total.cpu_ms, Millis(guest->agent().link().cpu_time()).count());
    total.peak_memory_bytes = std::max(total.peak_memory_bytes, now.peak_memory_bytes);
  }
  return total;
}

void Session::Core::add_usage(const Usage& usage) {
  const std::lock_guard lock(outside_);
  running_cpu_ = Duration();
  usage_.wall_ms += usage.wall_ms;
  usage_.cpu_ms += usage.cpu_ms;
  usage_.peak_memory_bytes = std::max(usage_.peak_memory_bytes, usage.peak_memory_bytes);
}

}  // namespace cloche
