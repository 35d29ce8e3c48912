#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/spin.h"
#include "programs/worker/allocators.h"
#include "programs/worker/clocks.h"
#include "programs/worker/instance.h"
#include "programs/worker/journal.h"
#include "programs/worker/memory.h"
#include "programs/worker/prepared.h"
#include "programs/worker/repeatable_inputs.h"
#include "tiers/wasm/control.h"

namespace cloche::wasm {

/// Runs one guest, for one session after another. worker.cc serves the host's frames, and
/// imports.cc the guest's imports.
class Worker {
 public:
  /// Loads the precompiled module at `code_path`. It runs no guest code yet.
  Worker(Memory& memory, const char* code_path, bool metered, Reuse reuse, const Mapping& stack);
  Worker(const Worker&) = delete;

  /// Gives the guest clocks and entropy that are the same in every run. Only the build may.
  void make_repeatable() { repeatable_.emplace(); }
  [[noreturn]] void serve();

 private:
  // The imports, as guest/wasi/host.h describes them.
  InstancePre link_imports(const wasmtime_module_t* module, Instance::Kind kind);
  std::int64_t clock(std::uint32_t which);
  void entropy(std::uint32_t address, std::uint32_t length);
  void send(std::uint32_t type, std::uint32_t id, std::uint32_t address, std::uint32_t length);
  std::uint32_t wait(std::int64_t timeout_ns, std::uint32_t header_address);
  void receive(std::uint32_t address, std::uint32_t capacity);
  std::uint32_t fiber_run(std::uint32_t slot);

  cloche_wait_outcome wait_for_host(std::int64_t timeout_ns);
  /// Whether memory of `size` and this many fibers may be had. A replay gets the recorded answer.
  bool grant(std::uint64_t size, std::size_t fibers);
  /// Hands the journal over if it has grown long.
  void relieve_journal();

  void serve_guest(const cloche_frame_header& header);
  void serve_control(const cloche_frame_header& header);
  void prepare(const cloche_frame_header& header);
  /// Has the guest, which is at its image, take the frame. Returns its patches, or resets it and
  /// returns none.
  std::string serve_preparation(std::string_view payload);
  void apply(std::string_view patches);
  void take_budget(const cloche_frame_header& header);
  /// Starts the fuel, the backstop and the interrupts of a call.
  void start_budget();
  void start_backstop() const;
  void reset();
  void load(const MachineState& state);
  void checkpoint();
  void report(ControlFrame type, std::uint32_t id = 0);

  Memory& memory_;
  const Mapping& stack_;
  bool metered_;
  Reuse reuse_;
  SharedMemory shared_;
  Owned<wasm_engine_t, wasm_engine_delete> engine_;
  InstancePre main_pre_;
  InstancePre fiber_pre_;

  std::unique_ptr<Instance> main_;
  std::map<std::uint32_t, std::unique_ptr<Instance>> fibers_;
  Instance* running_ = nullptr;
  std::int32_t first_stack_pointer_ = 0;
  /// What one instance takes of the worker's heap.
  std::uint64_t instance_bytes_ = 0;

  Journal journal_;
  std::optional<RepeatableInputs> repeatable_;
  SteadyClock monotonic_{CLOCK_MONOTONIC};
  /// While the backstop's timer is set, the process's own CPU clock moves only in ticks.
  SteadyClock cpu_{CLOCK_THREAD_CPUTIME_ID};

  /// The frame that the guest takes, from here and not from the channel, while it prepares.
  struct Preparation {
    std::string_view payload;
    /// The guest has tried to say or to learn something else.
    bool is_spoilt = false;
  };
  std::optional<Preparation> preparing_;
  PreparedStates prepared_;
  /// Nothing has reached the guest since the last reset.
  bool is_at_image_ = false;

  Budget budget_{};
  std::uint32_t serial_ = 0;
  std::uint64_t fuel_at_start_ = 0;
  std::int64_t cpu_at_budget_ = 0;
  bool in_call_ = false;
  /// The guest has yet to take the frame that it was entered for.
  bool just_entered_ = false;
  bool memory_refused_ = false;
  std::uint64_t reported_size_ = 0;
  /// The frame that `wait` has announced and `receive` has not taken.
  std::optional<cloche_frame_header> announced_;
  Clock::time_point session_start_;
};

}  // namespace cloche::wasm
