// A session pays for each page of the image that it writes to, and a reference count is a write.
#include "guest.h"

static int immortalize(PyObject* object, void* queue) {
  if (!object || _Py_IsImmortal(object)) {
    return 0;
  }
  if (PyList_Append(queue, object) < 0) {
    return -1;
  }
  object->ob_refcnt = _Py_IMMORTAL_REFCNT;
  return 0;
}

// The collector is not shown references that cannot form a cycle.
static int visit_hidden(PyObject* object, visitproc visit, void* arg) {
  if (PyCode_Check(object)) {
    PyCodeObject* code = (PyCodeObject*)object;
    Py_VISIT(code->co_consts);
    Py_VISIT(code->co_names);
    Py_VISIT(code->co_localsplusnames);
    Py_VISIT(code->co_filename);
    Py_VISIT(code->co_name);
    Py_VISIT(code->co_qualname);
  } else if (PyDict_Check(object)) {
    Py_ssize_t position = 0;
    PyObject* key = NULL;
    while (PyDict_Next(object, &position, &key, NULL)) {
      Py_VISIT(key);
    }
  }
  return 0;
}

bool immortalize_heap(void) {
  PyGC_Collect();
  OWNED gc = PyImport_ImportModule("gc");
  OWNED tracked = gc ? PyObject_CallMethod(gc, "get_objects", NULL) : NULL;
  OWNED queue = tracked ? PyList_New(0) : NULL;
  if (!queue) {
    return false;
  }
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(tracked); i++) {
    if (immortalize(PyList_GET_ITEM(tracked, i), queue) < 0) {
      return false;
    }
  }
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(queue); i++) {
    PyObject* object = PyList_GET_ITEM(queue, i);
    if (visit_hidden(object, immortalize, queue) < 0) {
      return false;
    }
    if (PyObject_IS_GC(object) && Py_TYPE(object)->tp_traverse(object, immortalize, queue) < 0) {
      return false;
    }
  }
  OWNED frozen = PyObject_CallMethod(gc, "freeze", NULL);
  return frozen != NULL;
}
