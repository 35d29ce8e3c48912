// What the parts of the MicroPython guest share. Most of its behaviour is in Python, in _cloche/;
// _native.pyi describes what C offers to that code. Any function here may raise a Python exception.
#pragma once

#include "py/runtime.h"
#include "wasi/runtime.h"

// ---- heap.c

/// The collector does not look at C's other static variables.
extern struct heap_roots {
  /// The module `_cloche`.
  mp_obj_t driver;
  void* reserve;
  /// Given up when the heap cannot grow, to make room for the MemoryError itself.
  void* last_resort;
} heap_roots;

void heap_start(void);
/// Keeps some of the heap from the user's code, so that its MemoryError can still be reported and
/// the next cell can still be compiled.
void heap_hold_reserve(void);
void heap_release_reserve(void);
/// Wipes what the last call left on the stack, where the collector would take it for references.
void heap_forget_stack(void);

// ---- interpreter.c

/// Calls a function of the module `_cloche`.
mp_obj_t call_driver(const char* name, size_t count, size_t keywords, const mp_obj_t* arguments);
/// Calls `function` as the user's code: it can be interrupted, and does not get the reserve.
mp_obj_t call_guarded(mp_obj_t function);
NORETURN void raise_interrupt(void);
/// Raises the OSError for `errno`, or KeyboardInterrupt for EINTR. `path` may be None.
NORETURN void raise_errno(mp_obj_t path);

// ---- values.c

typedef enum { FOREIGN_AS_OPAQUE, FOREIGN_AS_ERROR } foreign_policy;

/// Raises ValueError if the value holds itself, or is too deep or too large for a frame.
void encode_value(cloche_writer* writer, mp_obj_t value, foreign_policy policy);
mp_obj_t decode_value(cloche_reader* reader);
mp_obj_t new_integer(int64_t number);

// ---- os.c

int64_t monotonic_ns(void);

// ---- The module `_native`, to which each of these adds its functions.

void add_file_functions(mp_obj_t module);
void add_os_functions(mp_obj_t module);
void add_host_functions(mp_obj_t module);
void add_json_functions(mp_obj_t module);
void add_code_functions(mp_obj_t module);

static inline void add_function(mp_obj_t module, const char* name, const void* function) {
  mp_store_attr(module, qstr_from_str(name), MP_OBJ_FROM_PTR(function));
}

// ---- file.c

/// Raises ValueError if the text has a NUL, at which libc would cut it.
const char* path_of(mp_obj_t text);
mp_obj_t read_whole_file(mp_obj_t path);
/// Forgets what was read ahead, because each call has a standard input of its own.
void reset_stdin(void);
