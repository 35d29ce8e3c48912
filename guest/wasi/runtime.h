// What the shared guest layer offers an interpreter, and what it asks of one. The layer also
// implements WASI itself, so an interpreter uses libc for files, clocks, sleep and standard
// streams.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "codec.h"
#include "wire/wasm_abi.h"

// ---- Each interpreter defines these. A `cloche_reader` is valid until the function returns.

/// Starts the interpreter while the image is built. The read-only files are in place, and
/// standard output goes to the build's log. False fails the build.
bool interpreter_boot(void);
/// Takes a `configure` frame, between calls. The layer has applied `disk`, `mounts` and the sizes.
void interpreter_configure(cloche_reader settings);
/// Reseeds each random generator that the user has not seeded. It may come during a wait.
void interpreter_reseed(void);
/// Takes a CLOCHE_FRAME_PREPARE. An interpreter that has no use for one need not define this.
void interpreter_prepare(cloche_reader request);
/// Runs a `run` frame, and writes the `result` map. Before returning it withdraws whatever it
/// added with `cloche_on_interrupt` and has not acted on, so that no interrupt reaches the next
/// call.
void interpreter_run(cloche_reader request, cloche_writer* result);
/// Answers the request `complete`, by writing one map.
void interpreter_complete(cloche_reader request, cloche_writer* answer);

/// The user and the group that own every file.
enum { CLOCHE_USER_ID = 1000 };

// ---- Limits from the last `configure`.

typedef struct {
  uint64_t max_message;
  /// The longest `text`, `message` or `traceback` of a result that the host keeps.
  uint64_t max_text;
} cloche_limits;
extern cloche_limits cloche_session_limits;

/// False if the host would refuse this as a frame: it failed, or has too many bytes or values.
bool cloche_fits(const cloche_writer* payload);

// ---- Interrupts.

/// Not zero from the moment that the host interrupts until the interpreter, having raised its
/// exception, clears it. Meanwhile the main thread's waits return at once, libc's with EINTR.
extern volatile uint32_t cloche_interrupt_pending;
/// At boot: an interrupt also ORs `mask` into `*word`, after the words that were added before.
void cloche_on_interrupt(volatile void* word, uint32_t mask);

// ---- Calls to the host's services. Any number may be open at once.

/// Sends `request`, which is the list `[service, argument]` and must fit. Returns the call's id, or
/// 0 if too many calls are open.
uint32_t cloche_call_start(const cloche_writer* request);
/// The id of an answered call that has not been taken, the oldest answer first, or 0. It leaves out
/// the calls of `cloche_call`.
uint32_t cloche_call_answered(void);

typedef struct {
  bool ok;
  /// The result, or the map `{name, message, hint}`.
  cloche_reader value;
  /// Pass this to `free`.
  void* storage;
} cloche_answer;

/// Takes the answer and closes the call. False if it has not come yet. An answer that did not fit
/// in memory is a failure named "MemoryError".
bool cloche_call_take(uint32_t id, cloche_answer* answer);
/// Closes a call whose answer is no longer wanted, and tells the host. The end of a run does this
/// to every open call, and leaves each with a failure named "Cancelled" to take.
void cloche_call_cancel(uint32_t id);
/// Starts a call and waits for its answer. False if it was interrupted, and has been cancelled.
bool cloche_call(const cloche_writer* request, cloche_answer* answer);

/// Sends a `display` frame, which must fit.
void cloche_display(const cloche_writer* bundle);

// ---- Waiting, and threads. Threads take turns: one runs until it waits.

typedef enum {
  CLOCHE_READY,
  CLOCHE_TIMED_OUT,
  /// Only the main thread gets these two.
  CLOCHE_INTERRUPTED,
  /// Every thread waits, none has a deadline, and no call is open.
  CLOCHE_DEADLOCK,
} cloche_wake;

enum { CLOCHE_NO_DEADLINE = -1 };

/// Runs other threads and takes the host's answers until `ready(context)` holds, or until
/// `deadline_ns` on the monotonic clock. `ready` may be null; it runs on any thread, and only
/// reads.
cloche_wake cloche_wait(bool (*ready)(void* context), void* context, int64_t deadline_ns);
/// Lets each other thread that is ready have a turn.
void cloche_yield(void);

/// Makes a thread, with `stack_bytes` of stack in linear memory. False if there is no room.
bool cloche_thread_start(void (*body)(void* argument), void* argument, size_t stack_bytes);
/// 0 on the main thread. A number is used again after its thread has ended.
uint32_t cloche_thread_current(void);
/// How many threads are alive, other than the main one.
uint32_t cloche_thread_count(void);
