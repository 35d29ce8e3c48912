// Gives new state to each `random.Random` that the user has not seeded. This runs for every
// session, and may run during a wait, so it calls no Python code and needs no GIL.
#include "guest.h"
#include "wasi/host.h"

enum { TWISTER_WORDS = 624 };

// As in Modules/_randommodule.c.
typedef struct {
  PyObject_HEAD int index;
  uint32_t state[TWISTER_WORDS];
} twister;

static PyObject* unseeded;

bool reseed_add_state(PyObject* module) {
  OWNED random = PyImport_ImportModule("_random");
  OWNED type = random ? PyObject_GetAttrString(random, "Random") : NULL;
  if (!type) {
    return false;
  }
  if (((PyTypeObject*)type)->tp_basicsize != sizeof(twister)) {
    return PyErr_Format(PyExc_SystemError, "the layout of _random.Random has changed");
  }
  unseeded = PyDict_New();
  return PyModule_AddObjectRef(module, "unseeded", unseeded) == 0;
}

// The host records the entropy that it gives, so a little is stretched, by SplitMix64 streams.
static void fill(twister* generator) {
  uint64_t streams[4];
  host_entropy(streams, sizeof streams);
  for (size_t i = 0; i < TWISTER_WORDS; i++) {
    uint64_t* stream = &streams[i % Py_ARRAY_LENGTH(streams)];
    uint64_t bits = *stream += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    generator->state[i] = (uint32_t)(bits >> 32);
  }
  generator->index = TWISTER_WORDS;
}

void interpreter_reseed(void) {
  Py_ssize_t position = 0;
  PyObject* reference = NULL;
  while (PyDict_Next(unseeded, &position, NULL, &reference)) {
    PyObject* generator = ((PyWeakReference*)reference)->wr_object;
    if (generator != Py_None) {
      fill((twister*)generator);
    }
  }
}
