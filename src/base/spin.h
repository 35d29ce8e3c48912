#pragma once

#include <chrono>

namespace cloche {

using Clock = std::chrono::steady_clock;

/// A short busy wait before sleeping. Waking a sleeping thread costs more than a whole tool call.
class Spin {
 public:
  /// Gives other threads a turn, then says whether to look again. False means: go to sleep.
  bool again();

 private:
  Clock::time_point until_{};
};

}  // namespace cloche
