// One call: compile, run, and report. A cell that succeeds with a plain value runs no Python code
// of ours.
#include "guest.h"
// This needs Python.h first.
#include <internal/pycore_runtime.h>

// Given up when a run fails, so that there is room to report that memory is full and to run the
// cell that frees some.
enum { RESERVE_BYTES = 1 << 20 };
static void* reserve;

/// The source of each cell or script that a traceback may still need, by file name.
static PyObject* sources;
/// The calls of async tools that nothing has awaited.
static PyObject* unawaited;
static PyObject* globals;
/// Takes the value of the last expression.
static PyObject* keeper;
/// The name of the module that is imported along with matplotlib's figures.
static PyObject* figures_module;
static unsigned cells_run;
static int exit_handlers_at_boot;
static bool ends_as_image;

bool run_add_state(PyObject* module) {
  sources = PyDict_New();
  unawaited = PyDict_New();
  return PyModule_AddObjectRef(module, "sources", sources) == 0 &&
         PyModule_AddObjectRef(module, "unawaited", unawaited) == 0;
}

bool run_boot(void) {
  OWNED main_module = PyImport_AddModuleRef("__main__");
  keeper = PyModule_New("<cell>");
  reserve = malloc(RESERVE_BYTES);
  figures_module = PyUnicode_InternFromString("_cloche.figures");
  if (!main_module || !keeper || !figures_module) {
    return false;
  }
  globals = Py_NewRef(PyModule_GetDict(main_module));
  exit_handlers_at_boot = PyInterpreterState_Get()->atexit.ncallbacks;
  return PyObject_SetAttr(keeper, &_Py_ID(value), Py_None) == 0;
}

PyObject* native_end_as_image(PyObject* module, PyObject* unused) {
  ends_as_image = true;
  Py_RETURN_NONE;
}

static void end_as_image(void) {
  ends_as_image = false;
  cells_run = 0;
  PyDict_Clear(sources);
  forget_compiled_cells();
  // A heap that there was no room to prepare is only slower to start from.
  if (!prepare_image()) {
    PyErr_Clear();
  }
}

static void restore_reserve(void) {
  void* volatile room = malloc(2 * RESERVE_BYTES);
  free(room);
  if (room) {
    reserve = malloc(RESERVE_BYTES);
  }
}

static bool call_entry(const char* name, PyObject* argument) {
  OWNED done = PyObject_CallMethod(entry_module, name, argument ? "(O)" : NULL, argument);
  return done != NULL;
}

static bool set_inputs(cloche_reader request) {
  cloche_reader field = cloche_field(request, "inputs");
  cloche_item head = cloche_get(request, "inputs");
  if (head.kind != CLOCHE_VALUE_MAP || head.count == 0) {
    return true;
  }
  OWNED inputs = decode_value(&field);
  return inputs && PyDict_Update(globals, inputs) == 0;
}

static PyObject* begin_script(cloche_reader request) {
  cloche_reader field = cloche_field(request, "script");
  OWNED script = decode_value(&field);
  return script ? PyObject_CallMethod(entry_module, "begin_script", "(O)", script) : NULL;
}

static PyObject* source_of(cloche_reader request) {
  cloche_span span = cloche_get(request, "code").span;
  return PyBytes_FromStringAndSize(span.data, span.size);
}

static PyObject* keeper_for(cloche_reader request) {
  return cloche_get(request, "want_value").kind == CLOCHE_VALUE_TRUE ? keeper : NULL;
}

// Whatever fails here is tried again by the run, which reports it.
void interpreter_prepare(cloche_reader request) {
  OWNED source = source_of(request);
  OWNED filename = source ? PyUnicode_FromString("<cell-1>") : NULL;
  if (!filename || !compile_ahead(source, filename, keeper_for(request)) ||
      (strstr(PyBytes_AS_STRING(source), "re.") && !call_entry("compile_patterns", source))) {
    PyErr_Clear();
  }
}

static bool execute(cloche_reader request, bool is_script) {
  if (!set_inputs(request)) {
    return false;
  }
  OWNED source = source_of(request);
  if (!source) {
    return false;
  }
  OWNED filename =
      is_script ? begin_script(request) : PyUnicode_FromFormat("<cell-%u>", ++cells_run);
  if (!filename || PyDict_SetItem(sources, filename, source) < 0) {
    return false;
  }

  OWNED code = compile_source(source, filename, is_script, keeper_for(request));
  OWNED outcome = code ? PyEval_EvalCode(code, globals, globals) : NULL;
  if (!outcome) {
    return false;
  }
  if (PyCoro_CheckExact(outcome) && !call_entry("await_cell", outcome)) {
    return false;
  }
  return defines_code((PyCodeObject*)code) || PyDict_Pop(sources, filename, NULL) >= 0;
}

static PyObject* take_value(void) {
  PyObject* slots = PyModule_GetDict(keeper);
  PyObject* value = Py_NewRef(PyDict_GetItem(slots, &_Py_ID(value)));
  PyDict_SetItem(slots, &_Py_ID(value), Py_None);
  return value;
}

// A character takes at most four bytes, and the text may be in a result twice.
static size_t text_limit(void) {
  return Py_MIN(cloche_session_limits.max_text, cloche_session_limits.max_message / 16);
}

static bool write_success(cloche_writer* result, PyObject* value) {
  cloche_put_map(result, value == Py_None ? 1 : 3);
  cloche_put_string(result, "status");
  cloche_put_string(result, "ok");
  if (value == Py_None) {
    return true;
  }

  // Only classes that are defined in Python have methods such as _repr_html_.
  if (PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE) &&
      !call_entry("display_rich", value)) {
    return false;
  }
  OWNED text = bounded_repr(value, text_limit());
  cloche_put_string(result, "text");
  if (!text || !encode_value(result, text, 1, OPAQUE_ALLOWED)) {
    return false;
  }
  cloche_put_string(result, "value");
  cloche_writer before = *result;
  if (encode_value(result, value, 1, OPAQUE_ALLOWED)) {
    return true;
  }
  if (!PyErr_ExceptionMatches(PyExc_Exception)) {
    return false;
  }
  PyErr_Clear();
  rewind_writer(result, before);
  return encode_opaque(result, value, text);
}

// For when even the report of an error cannot be made.
static void write_bare_failure(cloche_writer* result, PyObject* error) {
  bool no_memory = PyErr_GivenExceptionMatches(error, PyExc_MemoryError);
  cloche_put_map(result, 2);
  cloche_put_string(result, "status");
  cloche_put_string(result, no_memory ? "out_of_memory" : "error");
  cloche_put_string(result, "error");
  cloche_put_map(result, 1);
  cloche_put_string(result, "name");
  cloche_put_string(result, Py_TYPE(error)->tp_name);
}

static void write_failure(cloche_writer* result, PyObject* error) {
  cloche_writer before = *result;
  OWNED report = PyObject_CallMethod(entry_module, "report", "On", error, (Py_ssize_t)text_limit());
  if (report && encode_value(result, report, 0, OPAQUE_ALLOWED)) {
    return;
  }
  PyErr_Clear();
  rewind_writer(result, before);
  write_bare_failure(result, error);
}

// Our streams write through, but one that the user has put in their place may not.
static void flush_if_replaced(const char* name, const char* original) {
  PyObject* stream = PySys_GetObject(name);
  if (!stream || stream == PySys_GetObject(original)) {
    return;
  }
  OWNED done = PyObject_CallMethodNoArgs(stream, &_Py_ID(flush));
  PyErr_Clear();
}

/// Whether ending as a program would do anything. It costs more than all of a small cell.
static bool has_work_at_exit(bool has_failed) {
  PyInterpreterState* interpreter = PyInterpreterState_Get();
  if (has_failed && PySys_GetObject("excepthook") != PySys_GetObject("__excepthook__")) {
    return true;
  }
  if (cloche_thread_count() > 0 || interpreter->atexit.ncallbacks != exit_handlers_at_boot) {
    return true;
  }
  // The image's objects are frozen, so these lists hold only the session's own.
  for (int age = 0; age < NUM_GENERATIONS; age++) {
    PyGC_Head* list = &interpreter->gc.generations[age].head;
    for (PyGC_Head* at = _PyGCHead_NEXT(list); at != list; at = _PyGCHead_NEXT(at)) {
      PyTypeObject* type = Py_TYPE(_Py_FROM_GC(at));
      // Such as a handler of `logging`, which is flushed at exit. A compiled pattern is no such.
      bool is_of_python_class = PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) &&
                                !PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE);
      if (type->tp_finalize || is_of_python_class) {
        return true;
      }
    }
  }
  return false;
}

/// The error that ends the run, or null.
static PyObject* run_to_end(cloche_reader request) {
  bool is_script = cloche_get(request, "script").kind == CLOCHE_VALUE_MAP;
  OWNED error = execute(request, is_script) ? NULL : PyErr_GetRaisedException();
  if (error) {
    free(reserve);
    reserve = NULL;
  }
  bool must_end =
      cloche_get(request, "last").kind == CLOCHE_VALUE_TRUE && has_work_at_exit(error != NULL);
  if ((is_script || must_end) && !call_entry("end_script", error ? error : Py_None)) {
    Py_XSETREF(error, PyErr_GetRaisedException());
  }
  if (PyDict_GET_SIZE(unawaited) > 0 && !call_entry("check_awaited", error ? error : Py_None)) {
    Py_XSETREF(error, PyErr_GetRaisedException());
  }
  return Py_XNewRef(error);
}

/// As a notebook does after a cell. A session that has drawn nothing runs no Python code for it.
static bool show_open_figures(cloche_reader request) {
  if (!PyDict_GetItem(PyImport_GetModuleDict(), figures_module)) {
    return true;
  }
  bool shows = cloche_get(request, "want_value").kind == CLOCHE_VALUE_TRUE ||
               cloche_get(request, "script").kind != CLOCHE_VALUE_MAP;
  return !shows || call_entry("show_open_figures", NULL);
}

void interpreter_run(cloche_reader request, cloche_writer* result) {
  interrupts_begin();
  OWNED error = run_to_end(request);
  OWNED value = take_value();
  cloche_writer before = *result;
  if (!error && !(write_success(result, value) && show_open_figures(request))) {
    error = PyErr_GetRaisedException();
    rewind_writer(result, before);
  }
  // Finalizers may print, so they run within the call.
  Py_CLEAR(value);
  bool interrupted = interrupts_end();

  if (error) {
    write_failure(result, error);
  }
  Py_CLEAR(error);
  if (interrupted && !call_entry("end_background_work", NULL)) {
    PyErr_Clear();
  }
  flush_if_replaced("stdout", "__stdout__");
  flush_if_replaced("stderr", "__stderr__");
  if (!reserve) {
    restore_reserve();
  }
  if (ends_as_image) {
    end_as_image();
  }
  interrupts_end();
}
