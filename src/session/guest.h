#pragma once

#include <memory>
#include <string>

#include "session/computer/shared_sandbox.h"
#include "session/state.h"
#include "tiers/sandbox.h"
#include "tiers/wasm/wasm_sandbox.h"
#include "wire/files.h"

namespace cloche {

/// A session's state, and the process that holds it for now. With a history, that process can be
/// given up or lost at any time, and is then made again from the state. A native guest is made
/// again from its last save.
class Guest {
 public:
  /// `options` must outlive it. `configuration` gives the `configure` frame that they make.
  Guest(const Options& options, bool keeps_history,
        std::function<const std::string&()> configuration);
  Guest(const Guest&) = delete;
  ~Guest() { end(); }

  SessionState& state() { return state_; }
  bool keeps_history() const { return keeps_history_; }
  bool is_awake() const { return sandbox_ != nullptr; }
  /// Whether nothing would be missed if it slept. A machine's processes run between calls too.
  bool may_sleep_unasked() const;
  /// Null unless it is awake and of a native tier.
  const std::shared_ptr<computer::SharedSandbox>& native() const { return native_; }
  /// What did not come back when it last started from a saved state.
  const std::vector<std::string>& not_restored() const { return not_restored_; }

  /// Those of the guest that the session has or, in the wasm tier, that it will be given.
  Libraries libraries() const;

  /// Takes on a state from a snapshot, a fork or the store. The guest will be reseeded.
  void adopt(SessionState state);

  /// The running guest. With `metered`, a guest that does not count fuel moves to one that does.
  Expected<Sandbox*> wake(bool metered = false);
  /// Makes a fault of the set-up show now. A wasm guest for one call starts with that call instead,
  /// whose code chooses its image.
  Expected<void> start();

  /// Makes a request of docs/internals/protocol.md of this guest.
  using Ask = Files::Ask;
  /// Comes before each `run` or `request` frame, and before `wake`. For a first cell, it moves the
  /// session to the warm image that fits the cell's imports, if there is one.
  Expected<void> prepare_for(std::uint32_t type, const Value& payload, const Ask& ask);
  /// Comes after `wake`, for a `run` frame. A sandbox for one call may find its cell compiled.
  void expect_run(const Value& frame, const CallBudget& budget);
  /// Sends what the guest must have before its next call, or before a paused one goes on.
  void catch_up();

  /// After a call that the guest has survived. False if its state cannot be kept all the same.
  bool finish_call(const Usage& usage, bool interrupted);
  /// Says in that call's result what the session has lost since the last.
  void account_for_losses(const RunOptions& call, bool was_stopped, Result& result);
  /// What a rollback that has given `state` has cost, as in `Result::lost`.
  std::vector<std::string> lost_by(State state) const;
  /// Ends the process and goes back to `mark`, or to nothing if there is no way back.
  State roll_back(const wasm::History::Mark& mark);

  /// Takes a checkpoint if the journal has grown long enough to be worth one.
  void compact_if_due();
  /// Readies the state for being copied or left alone. An error if it could not be brought back.
  Expected<void> compact();
  /// The state as it is now, for another session to go on from.
  Expected<SessionState> copy_state();
  Expected<void> sleep();
  /// For a native guest that is awake: `compact`, or unless it `goes_on`, `sleep`. Of a jail that
  /// is paused, it saves the files.
  Expected<void> save_for_store(bool goes_on);
  void end();

 private:
  void checkpoint_beyond(Duration replay_time, std::size_t journal_bytes);
  // guest_image.cc has these.
  /// Gives a wasm session that has no guest yet its first one.
  Expected<void> name_guest();
  void move_to_image(const std::string& id, const std::string& folder, const Ask& ask);
  // guest_native.cc has these.
  Expected<void> start_native();
  Expected<MachineState> save_native(bool goes_on);

  const Options& options_;
  bool keeps_history_;
  std::function<const std::string&()> configuration_;
  SessionState state_;
  bool needs_reseed_ = false;
  std::shared_ptr<Sandbox> sandbox_;
  /// `sandbox_`, if it keeps the history.
  wasm::WasmSandbox* recorded_ = nullptr;
  /// `sandbox_`, if it is native. Commands may hold it too, so it is killed and not just dropped.
  std::shared_ptr<computer::SharedSandbox> native_;
  std::vector<std::string> not_restored_;
  bool has_told_of_restore_ = true;
};

/// What the tier is to enforce for the rest of `run`.
CallBudget budget_of(const UnfinishedRun& run, const Options& options);

}  // namespace cloche
