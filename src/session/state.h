// What a session is, apart from its grants and its process. Snapshots and the store hold this.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "cloche/result.h"
#include "session/limits.h"
#include "session/machine_state.h"
#include "tiers/wasm/history.h"
#include "wire/frame.h"

namespace cloche {

/// A tool call that waits for a person's answer.
struct Gate {
  std::uint32_t call_id = 0;
  Pending pending;
  /// Random. A stored decision holds for the gate with this token alone.
  std::string token;
};

/// A run that has begun and not ended: it is running, it is paused, or its host died.
struct UnfinishedRun {
  std::uint32_t id = 0;
  /// Where a rollback goes.
  wasm::History::Mark before;
  /// The time that is left of the run's limits, and the whole of its fuel.
  CallLimits left;
  std::uint64_t fuel_used = 0;
  std::optional<Gate> gate;
  /// Frames that the guest sent during a pause, which the host has read but not acted on.
  std::deque<Frame> held;
  /// Calls that were under way when this was stored.
  std::vector<std::uint32_t> unanswered;
  /// In the gvisor and vm tiers: the guest at its pause.
  MachineState machine;
};

struct SessionState {
  Language language = Language::kPython;
  /// Empty in the tiers that keep none.
  wasm::History history;
  /// The `configure` frame that the guest had last.
  std::string configuration;
  std::uint32_t last_id = 0;
  std::optional<UnfinishedRun> run;
  Tier tier = Tier::kWasm;
  /// In the gvisor and vm tiers: the guest between calls, and so before `run`. Empty: a fresh one.
  MachineState machine;

  MachineState& latest_machine() { return run ? run->machine : machine; }
};

}  // namespace cloche
