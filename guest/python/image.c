// Readies the heap to become the image. A session pays for each page of it that it writes to.
#include "guest.h"
// This needs Python.h first.
#include <internal/pycore_interp.h>

// Free heap in the image spares most sessions from growing their memory, which makes a reset slow.
enum { SPARE_HEAP_BYTES = 3 << 20 };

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

// A reference count is a write, unless the object is immortal.
static bool immortalize_heap(void) {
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

// Both allocators would first use the holes that boot has left, each on a page of its own. With
// those filled, a session's objects lie together.
static void fill_holes(void) {
  for (size_t kind = 0; kind < NB_SMALL_SIZE_CLASSES; kind++) {
    poolp partly_used = PyInterpreterState_Get()->obmalloc->pools.used[2 * kind];
    // The list is a ring, whose head is no real pool.
    poolp head = partly_used->prevpool;
    while (head->nextpool != head) {
      PyObject_Malloc(INDEX2SIZE(kind));
    }
  }

  void* volatile block = malloc(SPARE_HEAP_BYTES);
  uintptr_t spare = (uintptr_t)block;
  free(block);
  for (size_t size = 1 << 16; size >= 8; size /= 2) {
    do {
      block = malloc(size);
    } while (block && (uintptr_t)block < spare);
    free(block);
  }
}

bool prepare_image(void) {
  if (!immortalize_heap()) {
    return false;
  }
  // This empties the lists of freed objects.
  PyGC_Collect();
  fill_holes();
  return true;
}
