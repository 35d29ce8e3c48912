// The guest's side of guest/wasi/runtime.h. A plain cell with a plain value never leaves C, which
// keeps the pages that it dirties few; all else goes to the hooks in src/main.ts.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "guest.h"
#include "wasi/host.h"

enum {
  /// What is left of the stack is for the C code that runs below the deepest frame.
  STACK_LIMIT = STACK_BYTES - (192 << 10),
  /// A collection writes to every page of the image, so small sessions are spared one.
  FIRST_COLLECTION_BYTES = 8 << 20,
  /// How many of the latest cells' sources are kept for error reports.
  CELLS_KEPT = 128,
};

volatile uint32_t engine_halted;
JSValue bindings;

static JSContext* context;
static JSValue cell_sources;
static JSValue rejections;
static uint32_t cell_count;
/// The first cell's source and its code, if `interpreter_prepare` has compiled that.
static struct {
  char* text;
  size_t size;
  JSValue code;
} prepared;
static bool typescript;
/// Whether the TypeScript has settings that the next `configure` must replace.
static bool configured;
/// Whether the TypeScript has something to do at the end of this cell.
static bool busy;
static bool zone_is_set;
static int exit_code;

JSValue call_hook(JSContext* ctx, const char* name, int argc, JSValue* argv) {
  bool complete = true;
  for (int i = 0; i < argc; i++) {
    complete = complete && !JS_IsException(argv[i]);
  }
  JSValue function = JS_GetPropertyStr(ctx, bindings, name);
  JSValue result = complete ? JS_Call(ctx, function, JS_UNDEFINED, argc, argv) : JS_EXCEPTION;
  JS_FreeValue(ctx, function);
  for (int i = 0; i < argc; i++) {
    JS_FreeValue(ctx, argv[i]);
  }
  return result;
}

static void ignore(JSValue value) {
  JS_FreeValue(context, JS_IsException(value) ? JS_GetException(context) : value);
}

static JSValue read_field(cloche_reader map, const char* key) {
  cloche_reader field = cloche_field(map, key);
  return read_value(context, &field);
}

int engine_zone_offset(int64_t seconds) {
  if (!zone_is_set) {
    return 0;
  }
  JSValue offset = call_hook(context, "zoneOffset", 1, (JSValue[]){JS_NewInt64(context, seconds)});
  return JS_IsException(offset) ? 0 : (int)integer_of(context, offset);
}

static void track_rejection(JSContext* ctx, JSValueConst promise, JSValueConst reason, int handled,
                            void* opaque) {
  // The list may hold promises that were handled since; the usual one is dropped at once.
  int64_t count = integer_of(ctx, JS_GetPropertyStr(ctx, rejections, "length"));
  if (!handled) {
    busy = true;
    JS_SetPropertyUint32(ctx, rejections, count, JS_DupValue(ctx, promise));
  } else if (count > 0) {
    JSValue last = JS_GetPropertyUint32(ctx, rejections, count - 1);
    if (JS_VALUE_GET_PTR(last) == JS_VALUE_GET_PTR(promise)) {
      JS_SetPropertyStr(ctx, rejections, "length", JS_NewInt64(ctx, count - 1));
    }
    JS_FreeValue(ctx, last);
  }
}

NATIVE(mark_busy) {
  busy = true;
  return JS_UNDEFINED;
}

NATIVE(count_cells) { return JS_NewUint32(ctx, cell_count); }

NATIVE(use_zone) {
  zone_is_set = JS_ToBool(ctx, argv[0]);
  return JS_UNDEFINED;
}

NATIVE(exit_cell) {
  exit_code = (int)integer_of(ctx, argv[0]);
  engine_halted = HALT_EXIT;
  return JS_Throw(ctx, JS_NULL);
}

static size_t heap_size(JSRuntime* runtime) {
  JSMemoryUsage usage;
  JS_ComputeMemoryUsage(runtime, &usage);
  return usage.malloc_size;
}

NATIVE(memory_usage) {
  size_t pages = __builtin_wasm_memory_size(0);
  return JS_NewUint32(ctx, JS_ToBool(ctx, argv[0]) ? pages << 16 : heap_size(JS_GetRuntime(ctx)));
}

NATIVE(detach) {
  JS_DetachArrayBuffer(ctx, argv[0]);
  return JS_UNDEFINED;
}

bool interpreter_boot(void) {
  JSRuntime* runtime = JS_NewRuntime2(&allocator, NULL);
  JS_SetMaxStackSize(runtime, STACK_LIMIT);
  JS_SetHostPromiseRejectionTracker(runtime, track_rejection, NULL);
  JSContext* ctx = context = JS_NewContext(runtime);
  bindings = JS_NewObject(ctx);
  engine_adapt(ctx, bindings);
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("markBusy", 0, mark_busy),
      JS_CFUNC_DEF("cellCount", 0, count_cells),
      JS_CFUNC_DEF("useZone", 1, use_zone),
      JS_CFUNC_DEF("exit", 1, exit_cell),
      JS_CFUNC_DEF("memoryUsage", 1, memory_usage),
      JS_PROP_INT32_DEF("cellsKept", CELLS_KEPT, 0),
      JS_CFUNC_DEF("detach", 1, detach),
  };
  JS_SetPropertyFunctionList(ctx, bindings, functions, COUNT(functions));
  bind_bytes(ctx);
  bind_calls(ctx);
  bind_crypto(ctx);
  bind_files(ctx);
  bind_modules(ctx);
  bind_text(ctx);
  bind_zlib(ctx);
  cell_sources = JS_NewArray(ctx);
  rejections = JS_NewArray(ctx);
  JS_SetPropertyStr(ctx, bindings, "cellSources", JS_DupValue(ctx, cell_sources));
  JS_SetPropertyStr(ctx, bindings, "rejections", JS_DupValue(ctx, rejections));

  if (chdir("/work") != 0 || JS_IsException(load_unit(ctx, "main"))) {
    JSValue error = JS_GetException(ctx);
    printf("The runtime did not start: %s\n", JS_ToCString(ctx, error));
    (void)fflush(stdout);
    return false;
  }
  busy = false;
  JS_RunGC(runtime);
  JS_SetGCThreshold(runtime, heap_size(runtime) + FIRST_COLLECTION_BYTES);
  keep_reserve();
  seal_heap(runtime);
  return true;
}

void interpreter_configure(cloche_reader settings) {
  typescript = cloche_get(settings, "typescript").kind == CLOCHE_VALUE_TRUE;
  bool wanted = cloche_get(settings, "env").count > 0 || cloche_get(settings, "tools").count > 0;
  if (wanted || configured) {
    ignore(call_hook(context, "configure", 2,
                     (JSValue[]){read_field(settings, "env"), read_field(settings, "tools")}));
    configured = wanted;
  }
}

void interpreter_reseed(void) {
  uint64_t seed = 0;
  host_entropy(&seed, sizeof(seed));
  engine_seed(context, seed);
}

void interpreter_complete(cloche_reader request, cloche_writer* answer) {
  JSValue found = call_hook(context, "complete", 1, (JSValue[]){read_value(context, &request)});
  const cloche_writer start = *answer;
  if (JS_IsException(found) || !write_value(context, answer, found, true)) {
    rewind_writer(answer, &start);
    cloche_put_map(answer, 0);
  }
  ignore(found);
  engine_halted = 0;
}

/// The cell's code, or an exception if it takes more than the engine to make sense of it.
static JSValue compile_plain(JSValueConst source, const char* name) {
  size_t size = 0;
  const char* text = JS_ToCStringLen(context, &size, source);
  bool plain = text && text[strspn(text, " \t\r\n")] != '{' && !strstr(text, "await");
  JSValue code =
      plain ? JS_Eval(context, text, size, name, JS_EVAL_FLAG_COMPILE_ONLY) : JS_EXCEPTION;
  JS_FreeCString(context, text);
  return code;
}

void interpreter_prepare(cloche_reader request) {
  JSValue source = read_field(request, "code");
  JSValue code = JS_IsException(source) ? source : compile_plain(source, "<cell-1>");
  JS_FreeValue(context, source);
  const cloche_span text = cloche_get(request, "code").span;
  prepared.text = JS_IsException(code) ? NULL : malloc(text.size);
  if (!prepared.text) {
    ignore(code);
    return;
  }
  memcpy(prepared.text, text.data, text.size);
  prepared.size = text.size;
  prepared.code = code;
}

static JSValue compile_cell(cloche_span text, JSValueConst source, const char* name) {
  if (prepared.text && cell_count == 1 && text.size == prepared.size &&
      memcmp(text.data, prepared.text, text.size) == 0) {
    free(prepared.text);
    prepared.text = NULL;
    return prepared.code;
  }
  return compile_plain(source, name);
}

static JSValue run_cell(cloche_reader request) {
  char name[32];
  (void)snprintf(name, sizeof(name), "<cell-%u>", cell_count + 1);
  JSValue source = read_field(request, "code");
  if (JS_IsException(source)) {
    return source;
  }
  JS_SetPropertyUint32(context, cell_sources, cell_count++ % CELLS_KEPT, source);
  JSValue code =
      typescript ? JS_EXCEPTION : compile_cell(cloche_get(request, "code").span, source, name);
  if (!JS_IsException(code)) {
    return JS_EvalFunction(context, code);
  }
  ignore(code);
  return call_hook(context, "runCell", 3,
                   (JSValue[]){JS_DupValue(context, source), JS_NewString(context, name),
                               JS_NewBool(context, typescript)});
}

static JSValue start(cloche_reader request) {
  if (cloche_get(request, "inputs").count > 0) {
    JSValue done = call_hook(context, "setInputs", 1, (JSValue[]){read_field(request, "inputs")});
    if (JS_IsException(done)) {
      return done;
    }
  }
  if (cloche_get(request, "script").kind != CLOCHE_VALUE_MAP) {
    return run_cell(request);
  }
  busy = true;
  return call_hook(context, "runScript", 2,
                   (JSValue[]){read_value(context, &request), JS_NewBool(context, typescript)});
}

/// Drops what a cell that failed or was stopped has left queued.
static void abandon(bool out_of_memory) {
  JSRuntime* runtime = JS_GetRuntime(context);
  JSContext* owner = NULL;
  engine_halted = HALT_DISCARDING;
  while (JS_ExecutePendingJob(runtime, &owner) != 0) {
  }
  ignore(JS_EXCEPTION);
  engine_drop_uninitialized(context);
  if (out_of_memory) {
    JS_RunGC(runtime);
  }
  // A second interrupt may land in the clean-up, which must not be left half done.
  JSValue done = JS_EXCEPTION;
  do {
    engine_halted = 0;
    cloche_interrupt_pending = 0;
    done = call_hook(context, "abandon", 0, NULL);
    ignore(done);
  } while (JS_IsException(done) && cloche_interrupt_pending);
  engine_halted = 0;
}

/// Runs the event loop if there is work for it, and writes the result. Takes `value`. False if the
/// cell failed; if it was stopped, what has been written is of no use.
static bool finish(JSValue value, bool want_value, cloche_writer* result) {
  bool threw = JS_IsException(value);
  if (threw || busy || JS_IsJobPending(JS_GetRuntime(context)) ||
      engine_shape_of(context, value) == ENGINE_PROMISE) {
    JSValue outcome = call_hook(
        context, "settle", 2,
        (JSValue[]){threw ? JS_GetException(context) : value, JS_NewBool(context, threw)});
    if (JS_IsException(outcome) || engine_shape_of(context, outcome) != ENGINE_ARRAY) {
      write_failure(context, result, outcome);
      ignore(outcome);
      return false;
    }
    value = JS_GetPropertyUint32(context, outcome, 0);
    JS_FreeValue(context, outcome);
  }
  write_success(context, result, want_value ? value : JS_UNDEFINED);
  JS_FreeValue(context, value);
  return true;
}

void interpreter_run(cloche_reader request, cloche_writer* result) {
  engine_halted = 0;
  keep_reserve();
  const cloche_writer empty = *result;
  bool want_value = cloche_get(request, "want_value").kind == CLOCHE_VALUE_TRUE;
  bool succeeded = finish(start(request), want_value, result);
  enum halt cause = engine_halted;
  if (engine_must_stop()) {
    succeeded = false;
    rewind_writer(result, &empty);
    write_stop(result, cause, exit_code);
  }
  if (!succeeded) {
    abandon(cause == HALT_OUT_OF_MEMORY);
  }
  busy = false;
}
