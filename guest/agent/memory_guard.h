// When a sandbox's memory runs out, its largest process ends, and the rest go on.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>

#include "base/process_table.h"
#include "base/spin.h"

namespace cloche::agent {

/// Where the agent is root under a Linux of its own, that never chooses it. Its children undo this.
void protect_from_memory_kills();
/// It allocates nothing.
void give_up_protection_from_memory_kills();

/// Does the killing where the sandbox's Linux does not.
class MemoryGuard {
 public:
  /// For gVisor, which limits nothing: the host would end it whole a little above `bytes`.
  void set_limit(std::uint64_t bytes) { limit_ = bytes; }
  /// Returns when to call it again.
  std::optional<std::chrono::milliseconds> look();
  void kill_largest();
  /// How many processes this or the guest's own Linux has killed for their memory.
  std::uint64_t kills() const;

 private:
  /// Since `at_kill_`. So a large process that has kept still is not blamed for a victim's memory.
  void kill_most_grown();

  std::uint64_t limit_ = 0;
  std::uint64_t kills_ = 0;
  Clock::time_point next_look_;
  /// A victim's memory takes a while to come back. Until then only further growth counts.
  Clock::time_point calm_until_;
  std::uint64_t used_at_kill_ = 0;
  std::map<pid_t, ProcessEntry> at_kill_;
};

}  // namespace cloche::agent
