// Compiling source, and looking at what running it gave.
#include <sys/stat.h>

#include "port.h"
#include "py/builtin.h"
#include "py/compile.h"
#include "py/unicode.h"

mp_import_stat_t mp_import_stat(const char* path) {
  struct stat status;
  if (stat(path, &status) != 0) {
    return MP_IMPORT_STAT_NO_EXIST;
  }
  return S_ISDIR(status.st_mode) ? MP_IMPORT_STAT_DIR : MP_IMPORT_STAT_FILE;
}

static mp_lexer_t* lexer_for(mp_obj_t source, qstr filename) {
  size_t size = 0;
  const char* text = mp_obj_str_get_data(source, &size);
  return mp_lexer_new_from_str_len(filename, text, size, 0);
}

mp_lexer_t* mp_lexer_new_from_file(qstr filename) {
  const mp_obj_t path = MP_OBJ_NEW_QSTR(filename);
  const mp_obj_t bytes = read_whole_file(path);
  const bool booting = heap_roots.driver == MP_OBJ_NULL;
  return lexer_for(booting ? bytes : call_driver("decode_source", 1, 0, &bytes), filename);
}

bool mp_port_find_method(mp_obj_t object, qstr name, mp_obj_t* found) {
  if (!mp_obj_is_str(object) && !mp_obj_is_int(object) && !mp_obj_is_float(object) &&
      !mp_obj_is_type(object, &mp_type_ordereddict)) {
    return false;
  }
  const mp_obj_t arguments[] = {object, MP_OBJ_NEW_QSTR(name)};
  found[0] = call_driver("find_method", 2, 0, arguments);
  found[1] = object;
  return found[0] != mp_const_none;
}

static mp_obj_t compile_cell(mp_obj_t source, mp_obj_t filename) {
  const qstr name = mp_obj_str_get_qstr(filename);
  mp_parse_tree_t tree = mp_parse(lexer_for(source, name), MP_PARSE_FILE_INPUT);
  // A function takes its globals from the code that compiles it.
  nlr_jump_callback_node_globals_locals_t node = {.globals = mp_globals_get(),
                                                  .locals = mp_locals_get()};
  nlr_push_jump_callback(&node.callback, mp_globals_locals_set_from_nlr_jump_callback);
  mp_globals_set(&MP_STATE_VM(dict_main));
  const mp_obj_t function = mp_compile(&tree, name, /*is_repl=*/true);
  nlr_pop_jump_callback(true);
  const mp_obj_t parts[] = {function, mp_obj_new_bool(mp_obj_is_type(function, &mp_type_gen_wrap))};
  return mp_obj_new_tuple(2, parts);
}
static MP_DEFINE_CONST_FUN_OBJ_2(compile_cell_obj, compile_cell);

static MP_DEFINE_CONST_FUN_OBJ_1(call_guarded_obj, call_guarded);

static mp_obj_t frames(mp_obj_t exception) {
  size_t count = 0;
  size_t* words = NULL;
  mp_obj_exception_get_traceback(exception, &count, &words);
  const mp_obj_t list = mp_obj_new_list(0, NULL);
  for (; count >= 3; count -= 3) {
    const size_t* frame = words + count - 3;
    const mp_obj_t parts[] = {MP_OBJ_NEW_QSTR(frame[0]), MP_OBJ_NEW_SMALL_INT(frame[1]),
                              MP_OBJ_NEW_QSTR(frame[2])};
    mp_obj_list_append(list, mp_obj_new_tuple(3, parts));
  }
  return list;
}
static MP_DEFINE_CONST_FUN_OBJ_1(frames_obj, frames);

/// Stops the printing, by raising, once the text is as long as the host keeps.
static void add_bounded(void* buffer, const char* text, size_t size) {
  vstr_t* out = buffer;
  size_t taken = MIN(size, cloche_session_limits.max_text - out->len);
  while (taken > 0 && taken < size && UTF8_IS_CONT(text[taken])) {
    --taken;
  }
  if (out->len + taken > out->alloc) {
    vstr_hint_size(out, out->len + taken);
  }
  vstr_add_strn(out, text, taken);
  if (taken < size) {
    mp_raise_type(&mp_type_StopAsyncIteration);
  }
}

static mp_obj_t bounded_repr(mp_obj_t value) {
  vstr_t text;
  vstr_init(&text, 16);
  const mp_print_t print = {&text, add_bounded};
  nlr_buf_t handler;
  if (nlr_push(&handler) == 0) {
    mp_obj_print_helper(&print, value, PRINT_REPR);
    nlr_pop();
  } else if (mp_obj_is_type(MP_OBJ_FROM_PTR(handler.ret_val), &mp_type_StopAsyncIteration)) {
    vstr_add_str(&text, "...");
  } else {
    nlr_jump(handler.ret_val);
  }
  return mp_obj_new_str_from_vstr(&text);
}
static MP_DEFINE_CONST_FUN_OBJ_1(bounded_repr_obj, bounded_repr);

void add_code_functions(mp_obj_t module) {
  add_function(module, "bounded_repr", &bounded_repr_obj);
  add_function(module, "call_guarded", &call_guarded_obj);
  add_function(module, "compile_cell", &compile_cell_obj);
  add_function(module, "frames", &frames_obj);
}
