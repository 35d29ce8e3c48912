// Floats to and from text, through libc. MicroPython's own routines get the last digits wrong.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "port.h"
#include "py/formatfloat.h"

enum {
  /// Any double has at most this many digits before its point.
  MAX_WHOLE_DIGITS = 309,
  /// And none that matters after this many decimals.
  MAX_DECIMALS = 340,
};

void mp_port_float_repr(double number, char* buffer, size_t size) {
  if (!isfinite(number)) {
    snprintf(buffer, size, "%g", isnan(number) ? NAN : number);
    return;
  }
  // Up to 15 digits always survive in a normal double, and "%g" drops the zeros after them.
  int digits = isnormal(number) ? 15 : 1;
  while (snprintf(buffer, size, "%.*g", digits, number) > 0 && strtod(buffer, NULL) != number) {
    ++digits;
  }
  // Python changes to an exponent at 1e16, however many digits there are.
  if (fabs(number) >= 1e15 && fabs(number) < 1e16 && strchr(buffer, 'e') != NULL) {
    snprintf(buffer, size, "%.0f", number);
  } else if (fabs(number) >= 1e16 && strchr(buffer, 'e') == NULL) {
    snprintf(buffer, size, "%.*e", digits - 1, number);
  }
}

/// The format 'r' is that of `repr`.
int mp_format_float(double number, char* buffer, size_t size, char format, int precision,
                    char sign) {
  char* digits = buffer;
  if (signbit(number) && !isnan(number)) {
    sign = '-';
  }
  if (sign != '\0') {
    *digits++ = sign;
    --size;
  }
  if (format == 'r') {
    mp_port_float_repr(fabs(number), digits, size);
    if (strpbrk(digits, ".en") == NULL) {
      strlcat(digits, ".0", size);
    }
  } else {
    const char pattern[] = {'%', '.', '*', format, '\0'};
    if ((size_t)snprintf(digits, size, pattern, precision, fabs(number)) >= size) {
      mp_raise_ValueError(MP_ERROR_TEXT("precision too big"));
    }
  }
  return (int)strlen(buffer);
}

int mp_port_group_thousands(char* buffer, size_t size) {
  size_t length = strlen(buffer);
  const size_t start = strspn(buffer, "+- ");
  for (size_t end = start + strspn(buffer + start, "0123456789");
       end > start + 3 && length + 1 < size; ++length) {
    end -= 3;
    memmove(buffer + end + 1, buffer + end, length - end + 1);
    buffer[end] = ',';
  }
  return (int)length;
}

double mp_port_parse_float(const char* start, const char* end) {
  vstr_t text;
  vstr_init(&text, end - start + 1);
  for (; start < end; ++start) {
    if (*start != '_') {
      vstr_add_byte(&text, *start);
    }
  }
  const double number = strtod(vstr_null_terminated_str(&text), NULL);
  vstr_clear(&text);
  return number;
}

double mp_port_round(double number, int decimals) {
  char text[MAX_WHOLE_DIGITS + MAX_DECIMALS + sizeof "-."];
  snprintf(text, sizeof text, "%.*f", MIN(decimals, MAX_DECIMALS), number);
  return strtod(text, NULL);
}
