// The directives of glibc's strftime that wasi-libc lacks. It gives no text at all for a format
// that has one it does not know.
#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <time.h>

typedef char field[100];

// This formats one directive. `padding` is the flag after the percent sign, or 0.
const char* __real___strftime_fmt_1(field* text, size_t* size, int directive, const struct tm* time,
                                    locale_t locale, int padding);
const char* __wrap___strftime_fmt_1(field* text, size_t* size, int directive, const struct tm* time,
                                    locale_t locale, int padding) {
  if (directive == 'k' || directive == 'l') {
    return __real___strftime_fmt_1(text, size, directive == 'k' ? 'H' : 'I', time, locale,
                                   padding ? padding : '_');
  }
  if (directive == 'P') {
    *size = 2;
    return time->tm_hour < 12 ? "am" : "pm";
  }
  const char* known = __real___strftime_fmt_1(text, size, directive, time, locale, padding);
  if (known || !isprint(directive)) {
    return known;
  }
  *size = snprintf(*text, sizeof *text, "%%%c", directive);
  return *text;
}
