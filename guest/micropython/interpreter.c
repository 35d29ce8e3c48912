// The interpreter's side of wasi/runtime.h. Each entry passes its frame to the module `_cloche`.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "port.h"
#include "py/cstack.h"
#include "py/gc.h"

#define LIBRARY "/usr/lib/micropython"

/// For what C uses between two checks of the stack, which includes the WASI layer.
enum { STACK_MARGIN_BYTES = 64 << 10 };

extern char __stack_high;

/// True while the user's code runs. The driver's own code is never interrupted.
static bool guarded;

mp_obj_t call_driver(const char* name, size_t count, size_t keywords, const mp_obj_t* arguments) {
  return mp_call_function_n_kw(mp_load_attr(heap_roots.driver, qstr_from_str(name)), count,
                               keywords, arguments);
}

static void leave_guard(void* node) {
  guarded = false;
  heap_release_reserve();
}

mp_obj_t call_guarded(mp_obj_t function) {
  heap_hold_reserve();
  nlr_jump_callback_node_t node;
  nlr_push_jump_callback(&node, leave_guard);
  guarded = true;
  const mp_obj_t result = mp_call_function_0(function);
  nlr_pop_jump_callback(true);
  return result;
}

void raise_interrupt(void) {
  cloche_interrupt_pending = 0;
  mp_raise_type(&mp_type_KeyboardInterrupt);
}

void mp_port_take_interrupt(void) {
  if (guarded && !gc_is_locked()) {
    raise_interrupt();
  }
}

void raise_errno(mp_obj_t path) {
  const int code = errno;
  if (code == EINTR) {
    raise_interrupt();
  }
  const mp_obj_t arguments[] = {MP_OBJ_NEW_SMALL_INT(code),
                                mp_obj_new_str_from_cstr(strerror(code)), path};
  nlr_raise(call_driver("os_error", 3, 0, arguments));
}

void nlr_jump_fail(void* exception) { __builtin_trap(); }

// Where the interpreter reports what it cannot raise, such as an error in a finaliser.
void mp_hal_stdout_tx_strn_cooked(const char* text, size_t size) {
  (void)write(STDERR_FILENO, text, size);
}

bool interpreter_boot(void) {
  // The stack is first in memory, so its top is also its size.
  mp_cstack_init_with_top(&__stack_high, (uintptr_t)&__stack_high - STACK_MARGIN_BYTES);
  heap_start();
  mp_init();
  nlr_buf_t handler;
  if (nlr_push(&handler) != 0) {
    mp_obj_print_exception(&mp_plat_print, MP_OBJ_FROM_PTR(handler.ret_val));
    return false;
  }
  const mp_obj_t native = mp_obj_new_module(qstr_from_str("_native"));
  add_code_functions(native);
  add_file_functions(native);
  add_host_functions(native);
  add_json_functions(native);
  add_os_functions(native);
  mp_obj_list_append(mp_sys_path, mp_obj_new_str_from_cstr(LIBRARY));
  heap_roots.driver =
      mp_import_name(qstr_from_str("_cloche"), mp_const_none, MP_OBJ_NEW_SMALL_INT(0));
  nlr_pop();
  gc_collect();
  return true;
}

/// Gives the driver's function `name` the frame, if there is one. Null if that raises.
static mp_obj_t try_driver(const char* name, cloche_reader* frame) {
  nlr_buf_t handler;
  if (nlr_push(&handler) != 0) {
    return MP_OBJ_NULL;
  }
  const mp_obj_t argument = frame == NULL ? MP_OBJ_NULL : decode_value(frame);
  const mp_obj_t result = call_driver(name, frame != NULL, 0, &argument);
  nlr_pop();
  return result;
}

/// Writes `value`, after passing it through the driver's function `filter` unless that is null.
/// Writes nothing if it fails.
static bool try_encode(cloche_writer* writer, mp_obj_t value, const char* filter) {
  if (value == MP_OBJ_NULL) {
    return false;
  }
  const cloche_writer before = *writer;
  nlr_buf_t handler;
  if (nlr_push(&handler) != 0) {
    writer->size = before.size;
    writer->values = before.values;
    writer->failed = before.failed;
    return false;
  }
  encode_value(writer, filter == NULL ? value : call_driver(filter, 1, 0, &value),
               FOREIGN_AS_OPAQUE);
  nlr_pop();
  return true;
}

void interpreter_configure(cloche_reader settings) {
  // Going on with the tools and the environment of an earlier grant would be worse than a crash.
  if (try_driver("configure", &settings) == MP_OBJ_NULL) {
    __builtin_trap();
  }
}

void interpreter_reseed(void) {
  const bool was_guarded = guarded;
  guarded = false;
  try_driver("reseed", NULL);
  guarded = was_guarded;
}

static void put_text_entry(cloche_writer* writer, const char* key, const char* text) {
  cloche_put_string(writer, key);
  cloche_put_string(writer, text);
}

void interpreter_run(cloche_reader request, cloche_writer* result) {
  heap_forget_stack();
  reset_stdin();
  const mp_obj_t outcome = try_driver("run", &request);
  if (try_encode(result, outcome, NULL) || try_encode(result, outcome, "with_opaque_value")) {
    return;
  }
  // The driver catches all else, so either the frame or the report did not fit.
  cloche_put_map(result, 2);
  put_text_entry(result, "status", "out_of_memory");
  cloche_put_string(result, "error");
  cloche_put_map(result, 2);
  put_text_entry(result, "name", "MemoryError");
  put_text_entry(result, "traceback", "MemoryError\n");
}

void interpreter_complete(cloche_reader request, cloche_writer* answer) {
  if (!try_encode(answer, try_driver("complete", &request), NULL)) {
    cloche_put_map(answer, 0);
  }
}
