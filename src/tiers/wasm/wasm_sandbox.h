#pragma once

#include <memory>
#include <optional>

#include "cloche/value.h"
#include "tiers/sandbox.h"
#include "tiers/wasm/history.h"
#include "tiers/wasm/worker_process.h"

namespace cloche::wasm {

/// A guest in a worker. Everything that reaches the guest goes into a `History`, if it has one.
class WasmSandbox final : public Sandbox {
 public:
  /// The call that a history ends within.
  struct Unfinished {
    std::uint32_t id;
    CallBudget budget;
  };

  /// A guest in the state that `history` describes; a fresh one if that is null or empty.
  /// `history` must outlive it. If it ends within a call, the guest is left frozen there.
  static Expected<std::unique_ptr<WasmSandbox>> start(
      const Options& options, const WorkerSpec& spec, History* history,
      const std::optional<Unfinished>& unfinished = {});
  ~WasmSandbox() override;

  Channel& channel() override { return worker_->channel(); }
  void send(std::uint32_t type, std::uint32_t id, std::string_view payload) override;
  void send_owned(std::uint32_t type, std::uint32_t id, std::string payload) override;
  void begin_call(std::uint32_t id, const CallBudget& budget) override;
  bool settled() const override { return settled_; }
  Expected<void> take_tier_frame(Frame& frame) override;
  void interrupt(std::uint32_t id) override;
  void set_frozen(bool frozen) override { worker_->set_frozen(frozen); }
  std::optional<bool> is_waiting() override { return worker_->is_asleep(); }
  Death kill() override;
  Duration cpu_time() override { return worker_->cpu_time(); }
  void fill_usage(Usage& usage) override;

  /// Comes before all frames, and only without a history. If this process has lately run the cell
  /// of this `run` frame, the guest starts with that compiled.
  void prepare_if_repeated(const Value& run, const CallBudget& budget);

  bool metered() const { return worker_->spec().metered; }
  /// Between calls, or in a pause: false if the worker has died.
  bool is_alive(bool paused) { return paused ? !worker_->has_ended() : worker_->is_quiet(); }
  /// A checkpoint cannot hold the stacks of the guest's threads.
  bool can_checkpoint() const { return settled_ && progress_.live_fibers == 0; }
  /// Roughly how long one would take.
  Duration checkpoint_cost() const;
  /// Restarts the history from the guest as it is now. After an error the guest is dead.
  Expected<void> checkpoint();

 private:
  WasmSandbox(std::unique_ptr<WorkerProcess> worker, History* history);
  /// What comes before each frame for the guest.
  void note_frame(std::uint32_t type, std::uint32_t id, std::string_view payload);
  Expected<void> replay(const std::optional<Unfinished>& unfinished, Duration patience);

  std::unique_ptr<WorkerProcess> worker_;
  History* history_;
  Progress progress_;
  std::uint32_t call_id_ = 0;
  /// No guest code is running, so the worker can be used again.
  bool settled_ = true;
  bool was_prepared_ = false;
};

}  // namespace cloche::wasm
