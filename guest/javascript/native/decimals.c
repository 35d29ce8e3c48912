// Reads a short decimal, as most numbers in JSON and in text are, with no long arithmetic. Its
// digits and its power of ten are both exact as doubles, so their quotient is rounded rightly.
#include <stdbool.h>
#include <stdint.h>

enum { MOST_EXACT_DIGITS = 15 };

double __real_js_atod(const char* text, const char** end, int radix, int flags, void* room);

double __wrap_js_atod(const char* text, const char** end, int radix, int flags, void* room) {
  const bool is_negative = text[0] == '-';
  const char* at = text + is_negative;
  int64_t digits = 0;
  int64_t scale = 1;
  int count = 0;
  // Each flag changes what may follow a digit, and one of them forbids a point.
  for (bool past_point = false; count <= MOST_EXACT_DIGITS; at++) {
    if (*at >= '0' && *at <= '9') {
      digits = (digits * 10) + (*at - '0');
      scale *= past_point ? 10 : 1;
      count++;
    } else if (*at == '.' && !past_point && flags == 0) {
      past_point = true;
    } else {
      break;
    }
  }
  const bool goes_on = *at == 'e' || *at == 'E' || *at == '_';
  if (radix != 10 || end || goes_on || count == 0 || count > MOST_EXACT_DIGITS) {
    return __real_js_atod(text, end, radix, flags, room);
  }
  const double size = (double)digits / (double)scale;
  return is_negative ? -size : size;
}
