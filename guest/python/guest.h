// What the C files of the Python guest share. As in CPython, a function that returns an object
// returns a new reference, and a null or false result means that an exception is set.
//
// A function named __wrap_NAME takes the place of CPython's NAME at link time, and reaches the
// original as __real_NAME. CMakeLists.txt lists them.
#pragma once

#define Py_BUILD_CORE 1
#include <Python.h>

#include "wasi/runtime.h"

static inline void release_object(PyObject** object) { Py_XDECREF(*object); }
/// Declares a reference that is dropped at the end of its scope.
#define OWNED __attribute__((cleanup(release_object))) PyObject*

// ---- boot.c

/// The module `_cloche.entry`, which holds every Python function that the C files call.
extern PyObject* entry_module;

// ---- module.c

/// Makes the built-in module `_cloche_native`.
PyObject* native_module_init(void);

// ---- run.c

/// Adds `sources` and `unawaited`, which a run shares with the Python side, to `module`.
bool run_add_state(PyObject* module);
/// Prepares for the first run, once the Python side has booted.
bool run_boot(void);
/// `end_as_image()`: the present run is to leave no trace of itself, and a heap fit for an image.
PyObject* native_end_as_image(PyObject* module, PyObject* unused);

// ---- compile.c

/// Compiles a cell or script. Unless `keeper` is null, the code stores the value of a final
/// expression in `keeper.value`.
PyObject* compile_source(PyObject* source, PyObject* filename, bool is_script, PyObject* keeper);
/// Whether `code` holds that of a function or a class.
bool defines_code(const PyCodeObject* code);
/// Compiles a cell now, for the next `compile_source` with the same arguments.
bool compile_ahead(PyObject* source, PyObject* filename, PyObject* keeper);
/// Drops the code that is kept in case its cell comes again.
void forget_compiled_cells(void);

// ---- encode.c and decode.c

typedef enum { OPAQUE_ALLOWED, OPAQUE_REFUSED } opaque_policy;

/// Writes `value`, which has `depth` levels around it. A failure leaves part of it in `writer`.
bool encode_value(cloche_writer* writer, PyObject* value, int depth, opaque_policy policy);
/// Whether the host would take `writer` as a frame.
bool check_fits(const cloche_writer* writer);
/// Takes back what was written since `writer` was as `before`.
void rewind_writer(cloche_writer* writer, cloche_writer before);
/// Writes the name of `value`'s type and `text` as an `opaque`.
bool encode_opaque(cloche_writer* writer, PyObject* value, PyObject* text);
/// The repr of `value`, cut to `limit` characters. A repr that fails is described, not raised.
PyObject* bounded_repr(PyObject* value, size_t limit);
PyObject* decode_value(cloche_reader* reader);

// ---- interrupts.c

bool interrupts_boot(void);
/// Interrupts raise KeyboardInterrupt only between these two. The second says whether one came.
void interrupts_begin(void);
bool interrupts_end(void);
/// Makes the eval loop check the clock and share its turn, for as long as either is needed.
void start_polling(PyThreadState* state);
/// `set_alarm(seconds, interval)`: arms SIGALRM, and returns the former setting.
PyObject* native_set_alarm(PyObject* module, PyObject* arguments);
/// The time on the monotonic clock, `seconds` from now.
int64_t deadline_after(double seconds);
/// Raises what ended a wait early.
PyObject* raise_interruption(void);

// ---- threads.c

/// What is to be raised in a thread at its next check.
typedef struct {
  /// Its waits end at once, and it gets SystemExit until it ends.
  bool doomed;
  bool exit_due;
  bool deadlock_due;
} thread_faults;

thread_faults* current_thread_faults(void);
/// The bytes that are left of this thread's stack in linear memory.
size_t stack_left(void);
/// Dooms each thread that is alive, other than the main one.
void doom_threads(void);
/// `end_threads()`: dooms the threads, and runs them until they end or have refused many times.
PyObject* native_end_threads(PyObject* module, PyObject* unused);

// ---- Smaller parts.

/// Adds `unseeded` and `reseed_hooks`, which say what a reseed changes, to `module`.
bool reseed_add_state(PyObject* module);
/// `replace_in_type(type, name, value)`: sets an attribute of an extension module's type.
PyObject* native_replace_in_type(PyObject* module, PyObject* arguments);
/// `pbkdf2_rounds(inner, outer, first, iterations)` and `scrypt_mix(block, n)`.
PyObject* native_pbkdf2_rounds(PyObject* module, PyObject* arguments);
PyObject* native_scrypt_mix(PyObject* module, PyObject* arguments);
/// `translate_errors(table)`.
PyObject* native_translate_errors(PyObject* module, PyObject* table);
bool sqlite_boot(void);
/// The last step of boot, and of the making of a warm image.
bool prepare_image(void);
