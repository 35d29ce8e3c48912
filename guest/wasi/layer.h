// What the layer's frames, calls and threads share. Interpreters use runtime.h instead.
#pragma once

#include "host.h"
#include "runtime.h"

/// Returns an errno from the enclosing function, unless it is 0.
#define TRY(expression)                 \
  do {                                  \
    const int try_error = (expression); \
    if (try_error) {                    \
      return try_error;                 \
    }                                   \
  } while (0)

enum { NANOSECONDS_PER_SECOND = 1000000000 };

// ---- serve.c

/// Waits as `host_wait` does, and acts on the frame if one comes.
void serve_while_waiting(int64_t timeout_ns);
/// Whether the current run has any standard input.
bool serve_has_stdin(void);
/// Answers the current run for a program that has ended the interpreter.
_Noreturn void serve_exit(int32_t code);
void put_int_field(cloche_writer* map, const char* key, int64_t value);
void put_string_field(cloche_writer* map, const char* key, const char* value);
/// Writes the answer `[false, {name, message}]`.
void put_failure(cloche_writer* answer, const char* name, const char* message);

// ---- boot.c

/// Receives and answers the `boot` frame.
void boot_serve(const struct cloche_frame_header* header);

// ---- requests.c

/// Writes the answer to a request of the host about files.
void request_answer(cloche_span operation, cloche_reader argument, cloche_writer* answer);

// ---- calls.c

/// Receives a `reply` frame.
void calls_receive(const struct cloche_frame_header* header);
/// Whether the host owes an answer.
bool calls_outstanding(void);
/// Fails every open call, because the run is over.
void calls_abandon(void);
/// As `cloche_call`, but no other thread runs meanwhile, and any thread can be interrupted.
bool call_without_switching(const cloche_writer* request, cloche_answer* answer);

// ---- errors.c

const char* errno_name(int error);
/// The errno that a failed answer stands for.
int errno_of_failure(cloche_reader failure);
/// EINTR or EDEADLK for a wait that was cut short, else 0.
int errno_of_wake(cloche_wake wake);

// ---- poll.c

/// The point on the monotonic clock for a time on `clock`, or for a span from now.
int64_t deadline_for(uint32_t clock, uint64_t nanoseconds, bool absolute);
