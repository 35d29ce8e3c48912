// Gives OSError the numbers and messages of Linux, which programs print and compare, for WASI's.
#include "guest.h"
// This needs Python.h first.
#include <internal/pycore_interp.h>

/// `(number, message)` by WASI's number.
static PyObject* translations;

PyObject* native_translate_errors(PyObject* module, PyObject* table) {
  // This chooses the subclass of OSError for a number.
  PyObject* classes = PyInterpreterState_Get()->exc_state.errnomap;
  OWNED former = PyDict_Copy(classes);
  if (!former) {
    return NULL;
  }
  PyDict_Clear(classes);
  Py_ssize_t position = 0;
  PyObject* number = NULL;
  PyObject* class = NULL;
  while (PyDict_Next(former, &position, &number, &class)) {
    PyObject* entry = PyDict_GetItem(table, number);
    if (entry && PyDict_SetItem(classes, PyTuple_GET_ITEM(entry, 0), class) < 0) {
      return NULL;
    }
  }
  translations = Py_NewRef(table);
  Py_RETURN_NONE;
}

PyObject* __real_PyErr_SetFromErrnoWithFilenameObjects(PyObject*, PyObject*, PyObject*);
PyObject* __wrap_PyErr_SetFromErrnoWithFilenameObjects(PyObject* type, PyObject* path,
                                                       PyObject* other_path) {
  // Buffered files retry an error that has WASI's number for EINTR, which is Linux's for EFBIG.
  int failure = errno == EFBIG ? ENOSPC : errno;
  if (failure == EINTR && PyErr_CheckSignals() < 0) {
    return NULL;
  }
  OWNED key = PyLong_FromLong(failure);
  PyObject* entry = key && translations ? PyDict_GetItem(translations, key) : NULL;
  if (!entry) {
    return __real_PyErr_SetFromErrnoWithFilenameObjects(type, path, other_path);
  }

  // The list ends at the first null. The fourth place is for an error code of Windows.
  OWNED error =
      PyObject_CallFunctionObjArgs(type, PyTuple_GET_ITEM(entry, 0), PyTuple_GET_ITEM(entry, 1),
                                   path, other_path ? Py_None : NULL, other_path, NULL);
  if (error) {
    PyErr_SetObject((PyObject*)Py_TYPE(error), error);
  }
  return NULL;
}

PyObject* __wrap_PyErr_SetFromErrnoWithFilenameObject(PyObject* type, PyObject* path) {
  return __wrap_PyErr_SetFromErrnoWithFilenameObjects(type, path, NULL);
}

PyObject* __wrap_PyErr_SetFromErrno(PyObject* type) {
  return __wrap_PyErr_SetFromErrnoWithFilenameObjects(type, NULL, NULL);
}
