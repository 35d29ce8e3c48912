#include "base/spin.h"

#include <sched.h>

#include <algorithm>

namespace cloche {

bool Spin::again() {
  using std::chrono_literals::operator""us;
  constexpr auto kLongestSpin = 100us;
  // On a busy machine a yield gives away a whole time slice, while a sleeper is woken at once.
  constexpr auto kSlowYield = 500us;
  constexpr auto kFirstRest = 20'000us;
  constexpr auto kLongestRest = 2'000'000us;
  thread_local Clock::time_point resting_until;
  thread_local auto rest = kFirstRest;

  const Clock::time_point before = Clock::now();
  if (until_ == Clock::time_point{}) {
    until_ = before + kLongestSpin;
  }
  if (before >= until_ || before < resting_until) {
    return false;
  }
  ::sched_yield();
  if (const Clock::time_point after = Clock::now(); after - before > kSlowYield) {
    const bool still_busy = after - resting_until < kFirstRest;
    rest = still_busy ? std::min(4 * rest, kLongestRest) : kFirstRest;
    resting_until = after + rest;
  }
  return true;
}

}  // namespace cloche
