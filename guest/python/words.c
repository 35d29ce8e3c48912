// Arithmetic on ints of up to two digits, which is 60 bits, in one machine word. CPython does that
// only for one digit, so a product on its way to a remainder takes the loops for long numbers.
#include "guest.h"
// This needs Python.h first.
#include <internal/pycore_long.h>

/// False unless `object` is exactly an int, and that short.
static inline bool read_word(PyObject* object, int64_t* word) {
  const _PyLongValue* value = &((PyLongObject*)object)->long_value;
  if (!PyLong_CheckExact(object) || value->lv_tag >> _PyLong_NON_SIZE_BITS > 2) {
    return false;
  }
  int64_t size = value->ob_digit[0];
  if (value->lv_tag >> _PyLong_NON_SIZE_BITS == 2) {
    size |= (int64_t)value->ob_digit[1] << PyLong_SHIFT;
  }
  *word = size * (1 - (int64_t)(value->lv_tag & _PyLong_SIGN_MASK));
  return true;
}

/// Those of its magnitude, and 1 for zero.
static inline int bits_of(int64_t word) { return 64 - __builtin_clzll(llabs(word) | 1); }

/// Defines the stand-in for `name`. Where `applies` to the objects, and `holds` of their words `a`
/// and `b`, it gives `result`.
#define IN_A_WORD(name, applies, holds, result)                                      \
  PyObject* __real_##name(PyObject* left, PyObject* right);                          \
  PyObject* __wrap_##name(PyObject* left, PyObject* right) {                         \
    int64_t a = 0;                                                                   \
    int64_t b = 0;                                                                   \
    bool fits = (applies) && read_word(left, &a) && read_word(right, &b) && (holds); \
    return fits ? PyLong_FromLongLong(result) : __real_##name(left, right);          \
  }

// The eval loop calls these three with ints alone, and they are quick for those of one digit.
#define OF_INTS(name, holds, result)                                                            \
  IN_A_WORD(_PyLong_##name, !_PyLong_BothAreCompact((PyLongObject*)left, (PyLongObject*)right), \
            holds, result)
OF_INTS(Add, true, a + b)
OF_INTS(Subtract, true, a - b)
OF_INTS(Multiply, bits_of(a) + bits_of(b) < 64, (a * b))

#define OF_OBJECTS(name, holds, result)           \
  IN_A_WORD(PyNumber_##name, true, holds, result) \
  IN_A_WORD(PyNumber_InPlace##name, true, holds, result)
// C rounds a quotient toward zero, and Python down.
OF_OBJECTS(Remainder, b > 0, a % b < 0 ? a % b + b : a % b)
OF_OBJECTS(FloorDivide, b > 0, a / b - (a % b < 0))
OF_OBJECTS(And, true, (a & b))
OF_OBJECTS(Or, true, a | b)
OF_OBJECTS(Xor, true, a ^ b)
OF_OBJECTS(Rshift, b >= 0 && b < 64, a >> b)
OF_OBJECTS(Lshift, b >= 0 && bits_of(a) + b < 64, (a * ((int64_t)1 << b)))
