// Calls to the host's services, and waiting.
#include "port.h"

/// About 30 years. A longer wait would overflow the deadline.
static const double max_wait_seconds = 1e9;

typedef struct {
  nlr_jump_callback_node_t node;
  cloche_writer request;
} outgoing;

static void free_request(void* node) { cloche_writer_free(&((outgoing*)node)->request); }

static mp_obj_t start_call(mp_obj_t request) {
  outgoing call = {0};
  nlr_push_jump_callback(&call.node, free_request);
  encode_value(&call.request, request, FOREIGN_AS_ERROR);
  const uint32_t id = cloche_call_start(&call.request);
  nlr_pop_jump_callback(true);
  return new_integer(id);
}
static MP_DEFINE_CONST_FUN_OBJ_1(start_call_obj, start_call);

static mp_obj_t cancel_call(mp_obj_t id) {
  cloche_call_cancel(mp_obj_int_get_truncated(id));
  return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(cancel_call_obj, cancel_call);

static void wait_until(bool (*ready)(void*), mp_obj_t seconds) {
  const int64_t deadline =
      seconds == mp_const_none
          ? CLOCHE_NO_DEADLINE
          : monotonic_ns() + (int64_t)(MIN(mp_obj_get_float(seconds), max_wait_seconds) * 1e9);
  const cloche_wake wake = cloche_wait(ready, NULL, deadline);
  if (wake == CLOCHE_INTERRUPTED) {
    raise_interrupt();
  }
  if (wake == CLOCHE_DEADLOCK) {
    mp_raise_msg(&mp_type_RuntimeError, MP_ERROR_TEXT("deadlock: nothing can end this wait"));
  }
}

static mp_obj_t sleep_for(mp_obj_t seconds) {
  wait_until(NULL, mp_obj_new_float(mp_obj_get_float(seconds)));
  return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_1(sleep_obj, sleep_for);

static bool any_answered(void* context) { return cloche_call_answered() != 0; }

static mp_obj_t next_answered(mp_obj_t seconds) {
  wait_until(any_answered, seconds);
  return new_integer(cloche_call_answered());
}
static MP_DEFINE_CONST_FUN_OBJ_1(next_answered_obj, next_answered);

typedef struct {
  nlr_jump_callback_node_t node;
  cloche_answer answer;
} incoming;

static void free_answer(void* node) { free(((incoming*)node)->answer.storage); }

static mp_obj_t take_answer(mp_obj_t id) {
  incoming call = {0};
  if (!cloche_call_take(mp_obj_int_get_truncated(id), &call.answer)) {
    mp_raise_ValueError(MP_ERROR_TEXT("the call has no answer"));
  }
  nlr_push_jump_callback(&call.node, free_answer);
  const mp_obj_t parts[] = {mp_obj_new_bool(call.answer.ok), decode_value(&call.answer.value)};
  nlr_pop_jump_callback(true);
  return mp_obj_new_tuple(2, parts);
}
static MP_DEFINE_CONST_FUN_OBJ_1(take_answer_obj, take_answer);

void add_host_functions(mp_obj_t module) {
  add_function(module, "cancel_call", &cancel_call_obj);
  add_function(module, "next_answered", &next_answered_obj);
  add_function(module, "sleep", &sleep_obj);
  add_function(module, "start_call", &start_call_obj);
  add_function(module, "take_answer", &take_answer_obj);
}
