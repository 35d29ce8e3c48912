// Every function that a guest imports. Each is deterministic but for what it returns, which the
// host records, so that a session can be replayed.
#pragma once

#include <stdint.h>

#include "wire/protocol.h"
#include "wire/wasm_abi.h"

#define CLOCHE_IMPORT(name) __attribute__((import_module("cloche"), import_name(#name)))

/// Nanoseconds on an `enum cloche_clock`.
CLOCHE_IMPORT(clock) int64_t host_clock(uint32_t clock);

CLOCHE_IMPORT(entropy) void host_entropy(void* buffer, uint32_t length);

/// Sends one frame. The worker batches small ones, so callers need not.
CLOCHE_IMPORT(send) void host_send(uint32_t type, uint32_t id, const void* data, uint32_t length);

/// Waits for a frame, for `timeout_ns` (negative: without end), or for an interrupt, and returns an
/// `enum cloche_wait_outcome`. One interrupt ends one wait. After CLOCHE_WAIT_FRAME, `header`
/// describes the frame, and `host_receive` must come before the next wait.
CLOCHE_IMPORT(wait) uint32_t host_wait(int64_t timeout_ns, struct cloche_frame_header* header);

/// Takes the payload of the frame that `host_wait` announced. What does not fit is dropped.
CLOCHE_IMPORT(receive) void host_receive(void* buffer, uint32_t capacity);

/// Runs the fiber in `slot` (below CLOCHE_MAX_FIBERS) until it yields or returns, and returns an
/// `enum cloche_fiber_outcome`. In an empty slot it starts `cloche_fiber_main(slot)`, which must
/// first set its own stack pointer. A fiber may not call this.
CLOCHE_IMPORT(fiber_run) uint32_t host_fiber_run(uint32_t slot);

/// Returns from `host_fiber_run`. Only a fiber may call this.
CLOCHE_IMPORT(fiber_yield) void host_fiber_yield(void);
