#include "doors/e2b/deadlines.h"

#include <csignal>
#include <tuple>

#include "base/background.h"

namespace cloche::e2b {
namespace {

/// A timer for each deadline could not be taken back, and would outlast its sandbox.
constexpr std::chrono::milliseconds kSweepInterval{250};

}  // namespace

void Deadlines::set(std::uint32_t pid, Clock::time_point deadline) {
  const std::lock_guard lock(mutex_);
  deadlines_[pid] = deadline;
  if (!std::exchange(sweep_is_due_, true)) {
    sweep_later();
  }
}

void Deadlines::forget(std::uint32_t pid) {
  const std::lock_guard lock(mutex_);
  deadlines_.erase(pid);
}

void Deadlines::sweep_later() {
  run_later(kSweepInterval, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) {
      self->sweep();
    }
  });
}

void Deadlines::sweep() {
  const std::lock_guard lock(mutex_);
  std::vector<std::uint32_t> overdue;
  for (const auto& [pid, deadline] : deadlines_) {
    if (deadline <= Clock::now()) {
      overdue.push_back(pid);
    }
  }
  // A signal waits for the guest, which the timer's thread must not.
  const auto kill = [weak = computer_, overdue] {
    if (const auto computer = weak.lock()) {
      for (const std::uint32_t pid : overdue) {
        std::ignore = computer->signal(pid, SIGKILL);
      }
    }
  };
  if (!overdue.empty() && run_in_background(kill)) {
    for (const std::uint32_t pid : overdue) {
      deadlines_.erase(pid);
    }
  }
  sweep_is_due_ = !deadlines_.empty();
  if (sweep_is_due_) {
    sweep_later();
  }
}

}  // namespace cloche::e2b
