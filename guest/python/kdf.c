// The inner loops of PBKDF2 (RFC 8018) and scrypt (RFC 7914), which CPython takes from OpenSSL.
#include "guest.h"

typedef struct {
  PyObject* copy;
  PyObject* update;
  PyObject* digest;
} hash_methods;

/// The digest of what `prefix` has been fed, followed by `message`.
static PyObject* digest_after(const hash_methods* methods, PyObject* prefix, PyObject* message) {
  OWNED hash = PyObject_CallOneArg(methods->copy, prefix);
  if (!hash) {
    return NULL;
  }
  OWNED fed = PyObject_Vectorcall(methods->update, (PyObject*[]){hash, message}, 2, NULL);
  return fed ? PyObject_CallOneArg(methods->digest, hash) : NULL;
}

PyObject* native_pbkdf2_rounds(PyObject* module, PyObject* arguments) {
  PyObject* inner = NULL;
  PyObject* outer = NULL;
  PyObject* first = NULL;
  int iterations = 0;
  if (!PyArg_ParseTuple(arguments, "OOOi", &inner, &outer, &first, &iterations)) {
    return NULL;
  }
  PyObject* type = (PyObject*)Py_TYPE(inner);
  OWNED copy = PyObject_GetAttrString(type, "copy");
  OWNED update = copy ? PyObject_GetAttrString(type, "update") : NULL;
  OWNED digest = update ? PyObject_GetAttrString(type, "digest") : NULL;
  if (!digest) {
    return NULL;
  }
  hash_methods methods = {copy, update, digest};

  char sum[64] = {0};
  Py_ssize_t size = 0;
  OWNED link = Py_NewRef(first);
  for (int round = 0; round < iterations; round++) {
    OWNED half = digest_after(&methods, inner, link);
    Py_SETREF(link, half ? digest_after(&methods, outer, half) : NULL);
    char* bytes = NULL;
    if (!link || PyBytes_AsStringAndSize(link, &bytes, &size) < 0) {
      return NULL;
    }
    size = Py_MIN(size, (Py_ssize_t)sizeof sum);
    for (Py_ssize_t i = 0; i < size; i++) {
      sum[i] ^= bytes[i];
    }
    if (PyErr_CheckSignals() < 0) {
      return NULL;
    }
  }
  return PyBytes_FromStringAndSize(sum, size);
}

enum { SALSA_WORDS = 16 };

static inline void quarter_round(uint32_t* x, int a, int b, int c, int d) {
  x[b] ^= __builtin_rotateleft32(x[a] + x[d], 7);
  x[c] ^= __builtin_rotateleft32(x[b] + x[a], 9);
  x[d] ^= __builtin_rotateleft32(x[c] + x[b], 13);
  x[a] ^= __builtin_rotateleft32(x[d] + x[c], 18);
}

static void salsa20_8(uint32_t* block) {
  uint32_t x[SALSA_WORDS];
  memcpy(x, block, sizeof x);
  for (int round = 0; round < 8; round += 2) {
    quarter_round(x, 0, 4, 8, 12);
    quarter_round(x, 5, 9, 13, 1);
    quarter_round(x, 10, 14, 2, 6);
    quarter_round(x, 15, 3, 7, 11);
    quarter_round(x, 0, 1, 2, 3);
    quarter_round(x, 5, 6, 7, 4);
    quarter_round(x, 10, 11, 8, 9);
    quarter_round(x, 15, 12, 13, 14);
  }
  for (int i = 0; i < SALSA_WORDS; i++) {
    block[i] += x[i];
  }
}

static void block_mix(const uint32_t* in, uint32_t* out, size_t words) {
  uint32_t x[SALSA_WORDS];
  memcpy(x, in + words - SALSA_WORDS, sizeof x);
  for (size_t i = 0; i < words / SALSA_WORDS; i++) {
    for (size_t k = 0; k < SALSA_WORDS; k++) {
      x[k] ^= in[i * SALSA_WORDS + k];
    }
    salsa20_8(x);
    memcpy(out + (i / 2) * SALSA_WORDS + (i % 2) * (words / 2), x, sizeof x);
  }
}

PyObject* native_scrypt_mix(PyObject* module, PyObject* arguments) {
  const char* block = NULL;
  Py_ssize_t size = 0;
  Py_ssize_t n = 0;
  if (!PyArg_ParseTuple(arguments, "y#n", &block, &size, &n)) {
    return NULL;
  }
  if (size == 0 || size % 128 != 0 || n < 2 || n > PY_SSIZE_T_MAX / size - 2) {
    return PyErr_Format(PyExc_ValueError, "invalid parameters for scrypt");
  }
  // The table has n entries, and two more that are worked on.
  uint32_t* table = PyMem_RawMalloc((n + 2) * size);
  if (!table) {
    return PyErr_NoMemory();
  }
  size_t words = size / sizeof *table;
  uint32_t* x = table + n * words;
  uint32_t* mixed = x + words;

  memcpy(table, block, size);
  for (Py_ssize_t i = 0; i < n; i++) {
    block_mix(table + i * words, table + (i + 1) * words, words);
  }
  for (Py_ssize_t i = 0; i < n && PyErr_CheckSignals() == 0; i++) {
    const uint32_t* entry = table + (x[words - SALSA_WORDS] & (n - 1)) * words;
    for (size_t k = 0; k < words; k++) {
      mixed[k] = x[k] ^ entry[k];
    }
    block_mix(mixed, x, words);
  }
  PyObject* result = PyErr_Occurred() ? NULL : PyBytes_FromStringAndSize((char*)x, size);
  PyMem_RawFree(table);
  return result;
}
