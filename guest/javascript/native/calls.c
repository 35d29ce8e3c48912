// What the event loop stands on: jobs, clocks, waiting, and calls to the host's services.
#include <stdlib.h>

#include "guest.h"
#include "wasi/host.h"

NATIVE(run_microtasks) {
  JSContext* owner = NULL;
  int status = 0;
  do {
    status = JS_ExecutePendingJob(JS_GetRuntime(ctx), &owner);
  } while (status > 0 && !engine_must_stop());
  return status == 0 ? JS_UNDEFINED : JS_EXCEPTION;
}

static JSValue microtask(JSContext* ctx, int argc, JSValueConst* argv) {
  return JS_Call(ctx, argv[0], JS_UNDEFINED, 0, NULL);
}

NATIVE(queue_microtask) {
  return JS_EnqueueJob(ctx, microtask, 1, argv) < 0 ? JS_EXCEPTION : JS_UNDEFINED;
}

NATIVE(clock_ms) {
  int64_t now = host_clock(JS_ToBool(ctx, argv[0]) ? CLOCHE_CLOCK_CPU : CLOCHE_CLOCK_MONOTONIC);
  return JS_NewFloat64(ctx, (double)now / 1e6);
}

static bool is_answered(void* context) { return cloche_call_answered() != 0; }

NATIVE(wait_until) {
  double deadline = 0;
  JS_ToFloat64(ctx, &deadline, argv[0]);
  int64_t deadline_ns = deadline < 9e12 ? (int64_t)(deadline * 1e6) + 1 : CLOCHE_NO_DEADLINE;
  cloche_wait(JS_ToBool(ctx, argv[1]) ? is_answered : NULL, NULL, deadline_ns);
  return engine_must_stop() ? JS_Throw(ctx, JS_NULL) : JS_UNDEFINED;
}

NATIVE(start_call) {
  cloche_writer request = {0};
  JSValue id = write_value(ctx, &request, argv[0], true)
                   ? JS_NewUint32(ctx, cloche_call_start(&request))
                   : JS_EXCEPTION;
  cloche_writer_free(&request);
  return id;
}

NATIVE(take_answer) {
  uint32_t id = cloche_call_answered();
  cloche_answer answer;
  if (id == 0 || !cloche_call_take(id, &answer)) {
    return JS_UNDEFINED;
  }
  JSValue value = read_value(ctx, &answer.value);
  free(answer.storage);
  if (JS_IsException(value)) {
    return value;
  }
  JSValue taken = JS_NewArray(ctx);
  JS_SetPropertyUint32(ctx, taken, 0, JS_NewUint32(ctx, id));
  JS_SetPropertyUint32(ctx, taken, 1, JS_NewBool(ctx, answer.ok));
  JS_SetPropertyUint32(ctx, taken, 2, value);
  return taken;
}

NATIVE(cancel_call) {
  cloche_call_cancel(integer_of(ctx, argv[0]));
  return JS_UNDEFINED;
}

void bind_calls(JSContext* ctx) {
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("runMicrotasks", 0, run_microtasks),
      JS_CFUNC_DEF("queueMicrotask", 1, queue_microtask),
      JS_CFUNC_DEF("now", 1, clock_ms),
      JS_CFUNC_DEF("waitUntil", 2, wait_until),
      JS_CFUNC_DEF("startCall", 1, start_call),
      JS_CFUNC_DEF("takeAnswer", 0, take_answer),
      JS_CFUNC_DEF("cancelCall", 1, cancel_call),
  };
  JS_SetPropertyFunctionList(ctx, bindings, functions, COUNT(functions));
}
