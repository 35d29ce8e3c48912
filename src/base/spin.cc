#include "base/spin.h"

#include <sched.h>

namespace cloche {

bool Spin::again() {
  using std::chrono_literals::operator""us;
  constexpr auto kLongestSpin = 100us;
  // On a busy machine a yield gives away a whole time slice, while a sleeper is woken at once.
  constexpr auto kSlowYield = 500us;
  constexpr auto kRestAfterSlowYield = 50'000us;
  thread_local Clock::time_point resting_until;

  const Clock::time_point before = Clock::now();
  if (until_ == Clock::time_point{}) {
    until_ = before + kLongestSpin;
  }
  if (before >= until_ || before < resting_until) {
    return false;
  }
  ::sched_yield();
  if (const Clock::time_point after = Clock::now(); after - before > kSlowYield) {
    resting_until = after + kRestAfterSlowYield;
  }
  return true;
}

}  // namespace cloche
