// Reads JSON. MicroPython's own reader takes commas and colons for space, and so accepts bad input.
#include <math.h>
#include <string.h>

#include "port.h"
#include "py/cstack.h"
#include "py/parsenum.h"
#include "py/unicode.h"

/// Text objects end with a NUL, which no token has, so only the end needs to know the size.
typedef struct {
  const char* start;
  const char* at;
} reader;

static mp_obj_t read_value(reader* self);

static NORETURN void refuse(const reader* self, const char* problem) {
  const size_t position = utf8_charlen((const byte*)self->start, self->at - self->start);
  const mp_obj_t arguments[] = {mp_obj_new_str_from_cstr(problem), mp_obj_new_int(position)};
  nlr_raise(mp_obj_new_exception_args(&mp_type_ValueError, 2, arguments));
}

static void skip_space(reader* self) {
  while (*self->at == ' ' || *self->at == '\n' || *self->at == '\r' || *self->at == '\t') {
    ++self->at;
  }
}

static bool take(reader* self, const char* token) {
  const size_t size = strlen(token);
  const bool found = strncmp(self->at, token, size) == 0;
  self->at += found ? size : 0;
  return found;
}

static bool take_after_space(reader* self, const char* token) {
  skip_space(self);
  return take(self, token);
}

/// The four digits after "\u", or -1.
static int code_unit(const char* digits) {
  int unit = 0;
  for (int i = 0; i < 4; ++i) {
    if (!unichar_isxdigit((byte)digits[i])) {
      return -1;
    }
    unit = unit << 4 | (int)unichar_xdigit_value(digits[i]);
  }
  return unit;
}

static unichar read_escape(reader* self) {
  static const char letters[] = "\"\\/bfnrt";
  const char* known = *self->at == '\0' ? NULL : strchr(letters, *self->at);
  if (known != NULL) {
    ++self->at;
    return "\"\\/\b\f\n\r\t"[known - letters];
  }
  const int unit = take(self, "u") ? code_unit(self->at) : -1;
  if (unit < 0) {
    refuse(self, "Invalid \\escape");
  }
  self->at += 4;
  const int next = strncmp(self->at, "\\u", 2) == 0 ? code_unit(self->at + 2) : -1;
  if ((unit & 0xFC00) != 0xD800 || (next & 0xFC00) != 0xDC00) {
    return unit;
  }
  self->at += 6;
  return 0x10000 + ((unit & 0x3FF) << 10) + (next & 0x3FF);
}

/// Starts after the opening quote.
static mp_obj_t read_text(reader* self) {
  vstr_t text;
  vstr_init(&text, 16);
  for (char next; (next = *self->at) != '"';) {
    if ((byte)next < ' ') {
      refuse(self, next == '\0' ? "Unterminated string" : "Invalid control character");
    }
    ++self->at;
    if (next == '\\') {
      vstr_add_char(&text, read_escape(self));
    } else {
      vstr_add_byte(&text, next);
    }
  }
  ++self->at;
  return mp_obj_new_str_from_vstr(&text);
}

static const char* after_digits(const char* text) { return text + strspn(text, "0123456789"); }

static mp_obj_t read_number(reader* self) {
  const char* start = self->at;
  const char* digits = start + (*start == '-');
  const char* whole_end = *digits == '0' ? digits + 1 : after_digits(digits);
  if (whole_end == digits) {
    refuse(self, "Expecting value");
  }
  const char* end = whole_end;
  if (*end == '.' && unichar_isdigit((byte)end[1])) {
    end = after_digits(end + 1);
  }
  if (*end == 'e' || *end == 'E') {
    const char* exponent = end + 1 + (end[1] == '+' || end[1] == '-');
    end = unichar_isdigit((byte)*exponent) ? after_digits(exponent) : end;
  }
  self->at = end;
  return end == whole_end ? mp_parse_num_integer(start, end - start, 10, NULL)
                          : mp_obj_new_float(mp_port_parse_float(start, end));
}

/// After an item: whether another follows.
static bool continues(reader* self, const char* closer) {
  if (take_after_space(self, closer)) {
    return false;
  }
  if (!take(self, ",")) {
    refuse(self, "Expecting ',' delimiter");
  }
  return true;
}

static mp_obj_t read_list(reader* self) {
  mp_obj_t list = mp_obj_new_list(0, NULL);
  for (bool more = !take_after_space(self, "]"); more; more = continues(self, "]")) {
    mp_obj_list_append(list, read_value(self));
  }
  return list;
}

static mp_obj_t read_dict(reader* self) {
  mp_obj_t dict = mp_obj_new_dict(0);
  for (bool more = !take_after_space(self, "}"); more; more = continues(self, "}")) {
    if (!take_after_space(self, "\"")) {
      refuse(self, "Expecting property name enclosed in double quotes");
    }
    mp_obj_t key = read_text(self);
    if (!take_after_space(self, ":")) {
      refuse(self, "Expecting ':' delimiter");
    }
    mp_obj_dict_store(dict, key, read_value(self));
  }
  return dict;
}

static mp_obj_t read_value(reader* self) {
  mp_cstack_check();
  if (take_after_space(self, "\"")) {
    return read_text(self);
  }
  if (take(self, "[")) {
    return read_list(self);
  }
  if (take(self, "{")) {
    return read_dict(self);
  }
  const char first = *self->at;
  if (take(self, "true") || take(self, "false") || take(self, "null")) {
    return first == 'n' ? mp_const_none : mp_obj_new_bool(first == 't');
  }
  if (take(self, "NaN") || take(self, "Infinity") || take(self, "-Infinity")) {
    return mp_obj_new_float(first == 'N' ? NAN : first == '-' ? -INFINITY : INFINITY);
  }
  return read_number(self);
}

static mp_obj_t parse_json(mp_obj_t text) {
  size_t size = 0;
  const char* start = mp_obj_str_get_data(text, &size);
  reader self = {start, start};
  mp_obj_t value = read_value(&self);
  skip_space(&self);
  if (self.at != start + size) {
    refuse(&self, "Extra data");
  }
  return value;
}
static MP_DEFINE_CONST_FUN_OBJ_1(parse_json_obj, parse_json);

void add_json_functions(mp_obj_t module) { add_function(module, "parse_json", &parse_json_obj); }
