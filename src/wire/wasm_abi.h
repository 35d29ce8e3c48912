// What a wasm guest and its worker agree on. This header is C, because both include it.
// guest/wasi/host.h declares the imports; docs/reference/security.md says what each one can do.
//
// A guest exports:
//   memory
//   __stack_pointer          its only mutable global; nor does it change its table
//   _initialize()            once, while the image is built
//   cloche_serve()           a frame is waiting: take it, act on it, and return
//   cloche_fiber_main(slot)  the body of a fiber, in an instance of its own on the same memory
//
// When `cloche_serve` returns and no fiber is alive, all of a guest's state is in its memory.
#pragma once

#include <stdint.h>

enum { CLOCHE_WASM_ABI_VERSION = 1 };

/// A frame of the host's that holds the `code` and `want_value` of the first `run` to come. The
/// guest may compile that code, but runs none of it, and gives no answer. It comes before all other
/// frames, and its effect is dropped if the guest uses any import but to take it.
enum { CLOCHE_FRAME_PREPARE = 15 };

enum cloche_clock {
  CLOCHE_CLOCK_REALTIME = 0,
  CLOCHE_CLOCK_MONOTONIC = 1,
  CLOCHE_CLOCK_CPU = 2,
};

enum cloche_wait_outcome {
  CLOCHE_WAIT_FRAME = 0,
  CLOCHE_WAIT_TIMEOUT = 1,
  CLOCHE_WAIT_INTERRUPTED = 2,
};

enum cloche_fiber_outcome {
  CLOCHE_FIBER_YIELDED = 0,
  CLOCHE_FIBER_FINISHED = 1,
  /// The fiber did not start, because its stack does not fit in the memory limit.
  CLOCHE_FIBER_REFUSED = 2,
};

enum {
  CLOCHE_MAX_FIBERS = 1024,
  /// The native stack of `cloche_serve`, and of a fiber. A fiber's counts against the memory limit.
  CLOCHE_NATIVE_STACK_BYTES = 16 << 20,
  CLOCHE_FIBER_NATIVE_STACK_BYTES = 1 << 20,
  CLOCHE_MAX_INTERRUPT_WRITES = 8,
};

/// To interrupt a guest, the worker ORs each `mask` into the 32-bit word at its `address`, in
/// order. The first word says that an interrupt is pending, and the guest clears it when it has
/// taken the interrupt. Until then the worker repeats the writes every few milliseconds, because it
/// may have landed within one of the guest's own updates of a word.
struct cloche_interrupt_write {
  uint32_t address;
  uint32_t mask;
};
