// Starts CPython, and hands the host's settings and requests to the Python side.
#include "guest.h"

// Units of C recursion, of which a call from C into Python takes three. This many fit both stacks
// of the main thread.
enum { MAIN_RECURSION_BUDGET = 10000 };

PyObject* entry_module;

static bool start_cpython(void) {
  PyPreConfig preconfig;
  PyPreConfig_InitIsolatedConfig(&preconfig);
  preconfig.utf8_mode = 1;
  PyStatus status = Py_PreInitialize(&preconfig);

  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  config.isolated = 0;
  config.safe_path = 0;
  config.install_signal_handlers = 1;
  config.site_import = 0;
  config.write_bytecode = 0;
  config.buffered_stdio = 0;
  // All sessions share the image's hash seed anyway, and a fixed one makes builds repeatable.
  config.use_hash_seed = 1;
  config.hash_seed = 0;
  if (!PyStatus_Exception(status)) {
    status = PyConfig_SetString(&config, &config.home, L"/usr/local");
  }
  if (!PyStatus_Exception(status)) {
    status = PyConfig_SetString(&config, &config.executable, L"/usr/local/bin/python3");
  }
  if (!PyStatus_Exception(status)) {
    status = Py_InitializeFromConfig(&config);
  }
  PyConfig_Clear(&config);
  if (PyStatus_Exception(status)) {
    fprintf(stderr, "CPython did not start: %s\n", status.err_msg);
    if (Py_IsInitialized() && PyErr_Occurred()) {
      PyErr_Print();
    }
    return false;
  }
  PyThreadState_Get()->c_recursion_remaining = MAIN_RECURSION_BUDGET;
  return true;
}

static bool boot_python_side(void) {
  entry_module = PyImport_ImportModule("_cloche.entry");
  if (!entry_module) {
    return false;
  }
  OWNED done = PyObject_CallMethod(entry_module, "boot", NULL);
  return done != NULL;
}

bool interpreter_boot(void) {
  if (PyImport_AppendInittab("_cloche_native", native_module_init) < 0) {
    return false;
  }
  if (!sqlite_boot() || !start_cpython()) {
    return false;
  }
  if (boot_python_side() && interrupts_boot() && run_boot() && prepare_image()) {
    return true;
  }
  PyErr_Print();
  return false;
}

static bool grants_anything(cloche_reader settings) {
  static const char* const collections[] = {"env", "mounts", "package_paths", "tools"};
  for (size_t i = 0; i < Py_ARRAY_LENGTH(collections); i++) {
    cloche_item item = cloche_get(settings, collections[i]);
    if (item.kind != CLOCHE_VALUE_NULL && item.count > 0) {
      return true;
    }
  }
  return false;
}

void interpreter_configure(cloche_reader settings) {
  // The image holds the settings of a session that is granted nothing.
  static bool granted_before;
  bool granted = grants_anything(settings);
  if (!granted && !granted_before) {
    return;
  }
  granted_before = granted;

  OWNED decoded = decode_value(&settings);
  OWNED done = decoded ? PyObject_CallMethod(entry_module, "configure", "(O)", decoded) : NULL;
  if (!done) {
    PyErr_FormatUnraisable("The session's settings could not be applied");
  }
}

void interpreter_complete(cloche_reader request, cloche_writer* answer) {
  OWNED decoded = decode_value(&request);
  OWNED found = decoded ? PyObject_CallMethod(entry_module, "complete", "(O)", decoded) : NULL;
  cloche_writer before = *answer;
  if (found && encode_value(answer, found, 1, OPAQUE_REFUSED)) {
    return;
  }
  PyErr_Clear();
  rewind_writer(answer, before);
  cloche_put_map(answer, 0);
}
