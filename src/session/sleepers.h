// Puts idle sessions to sleep: after their `sleep_after`, or sooner when too many are awake.
#pragma once

#include <memory>

#include "base/spin.h"

namespace cloche {

class Sleeper {
 public:
  virtual ~Sleeper() = default;
  /// Gives up its process, unless it is in use or cannot. Any thread may call it.
  virtual void try_sleep() = 0;
};

/// Notes that `sleeper` has just been used, and is to sleep at `when` if it is not used again.
void plan_sleep(const std::shared_ptr<Sleeper>& sleeper, Clock::time_point when);
void cancel_sleep(const Sleeper& sleeper);

}  // namespace cloche
