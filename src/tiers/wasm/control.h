// The frames between the wasm tier and its worker. Both come from one build, so these may change.
#pragma once

#include <cstdint>

#include "wire/protocol.h"

namespace cloche::wasm {

/// What a worker may keep from one session to the next.
enum class Reuse : std::uint8_t {
  /// It serves one session, with no checkpoints, and so need not track changed pages.
  kNothing,
  /// Each session gets a new instance of the module.
  kWorker,
  /// The module is our own, and has no state outside its memory but the stack pointer. A new
  /// instance would cost more than all the rest of a reset, since it fills its table lazily.
  kInstance,
};

/// The worker's descriptor for its channel.
constexpr int kChannelFd = 3;

enum ControlFrame : std::uint32_t {
  // From the host. Only kBudget may come during a call.

  /// A `Budget` for the next call. The id is the call's serial, which its interrupts carry too.
  kBudget = CLOCHE_FRAME_FIRST_TIER_TYPE,
  /// Go back to the image.
  kReset,
  /// Answer with kPatches for all that differs from the image, and then kIdle.
  kCheckpoint,
  /// A `MachineState` to take on, after a reset. kPatches follow.
  kLoad,
  /// Journal events, which stand in for the imports' results until they run out.
  kReplay,
  /// Answer with a kIdle of the same id.
  kPing,

  // From either side.

  /// Whole patches (see patch.h).
  kPatches,

  // From the worker.

  /// A `Progress` and the journal's new events. It precedes each `call` and `result`.
  kProgress,
  /// A `Progress`: no guest code is running. Sent at the start, and after each call.
  kIdle,
  /// The last event of kReplay has been used.
  kReplayed,
  /// A message, before the worker exits. The id is an `Ending`.
  kDied,
};

enum class Ending : std::uint32_t { kFault, kOutOfFuel, kOutOfMemory };

struct Budget {
  /// For the next run, or for the rest of the run that is being replayed.
  std::uint64_t fuel;
  /// The worker kills itself with SIGPROF after this much CPU time. 0: never.
  std::int64_t backstop_ns;
  /// Whether to keep a journal.
  std::uint64_t record;
};

/// With the patches, all that a guest between calls consists of. It is part of stored sessions.
struct MachineState {
  std::uint64_t memory_size;
  /// The latest readings, below which these clocks must never go.
  std::int64_t monotonic_ns;
  std::int64_t cpu_ns;
};

struct Progress {
  MachineState state;
  /// All of memory but the read-only files.
  std::uint64_t writable_bytes;
  /// Memory that differs from the image, or may.
  std::uint64_t private_bytes;
  std::uint64_t fuel_used;
  /// In a kIdle, the CPU time since the last kBudget. The host can read it only in whole ticks.
  std::int64_t cpu_used_ns;
  std::uint64_t live_fibers;
  /// Whether the guest has been refused memory during this call.
  std::uint64_t memory_refused;
};

/// A CLOCHE_FRAME_PREPARE first takes the worker back to its image. Its id is a backstop, as in a
/// `Budget` but in milliseconds. A worker remembers the effect of this many.
constexpr std::size_t kMostPreparedCells = 16;

/// How much of a kPatches, kReplay or kProgress stream goes in one frame, roughly.
constexpr std::size_t kControlChunk = 48 << 10;

}  // namespace cloche::wasm
