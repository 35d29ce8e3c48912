#include "codec.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 256 };

void cloche_writer_free(cloche_writer* writer) {
  if (!writer->borrowed) {
    free(writer->data);
  }
  *writer = (cloche_writer){0};
}

static bool grow(cloche_writer* writer, size_t more) {
  // The slack follows what is there already, so that one large value is not given twice its size.
  const uint64_t wanted = (uint64_t)writer->size + more + (writer->size / 2) + SMALLEST_CAPACITY;
  char* data = wanted > SIZE_MAX ? NULL : realloc(writer->borrowed ? NULL : writer->data, wanted);
  if (!data) {
    writer->failed = true;
    return false;
  }
  if (writer->borrowed) {
    memcpy(data, writer->data, writer->size);
  }
  writer->data = data;
  writer->capacity = wanted;
  writer->borrowed = false;
  return true;
}

static inline void append(cloche_writer* writer, const void* data, size_t size) {
  if (size == 0 || writer->failed ||
      (size > writer->capacity - writer->size && !grow(writer, size))) {
    return;
  }
  memcpy(writer->data + writer->size, data, size);
  writer->size += size;
}

static inline void put(cloche_writer* writer, uint8_t kind, const void* content, size_t size) {
  ++writer->values;
  append(writer, &kind, 1);
  append(writer, content, size);
}

static void put_sized(cloche_writer* writer, uint8_t kind, const void* data, uint32_t size) {
  put(writer, kind, &size, sizeof size);
  append(writer, data, size);
}

void cloche_put_null(cloche_writer* writer) { put(writer, CLOCHE_VALUE_NULL, NULL, 0); }

void cloche_put_bool(cloche_writer* writer, bool value) {
  put(writer, value ? CLOCHE_VALUE_TRUE : CLOCHE_VALUE_FALSE, NULL, 0);
}

void cloche_put_int(cloche_writer* writer, int64_t value) {
  put(writer, CLOCHE_VALUE_INT, &value, sizeof value);
}

void cloche_put_float(cloche_writer* writer, double value) {
  put(writer, CLOCHE_VALUE_FLOAT, &value, sizeof value);
}

void cloche_put_text(cloche_writer* writer, const char* data, size_t size) {
  put_sized(writer, CLOCHE_VALUE_TEXT, data, size);
}

void cloche_put_string(cloche_writer* writer, const char* nul_terminated) {
  cloche_put_text(writer, nul_terminated, strlen(nul_terminated));
}

void cloche_put_bytes(cloche_writer* writer, const void* data, size_t size) {
  put_sized(writer, CLOCHE_VALUE_BYTES, data, size);
}

void cloche_put_list(cloche_writer* writer, uint32_t count) {
  put(writer, CLOCHE_VALUE_LIST, &count, sizeof count);
}

void cloche_put_map(cloche_writer* writer, uint32_t count) {
  put(writer, CLOCHE_VALUE_MAP, &count, sizeof count);
}

void cloche_put_tag(cloche_writer* writer, const char* tag) {
  put_sized(writer, CLOCHE_VALUE_TAGGED, tag, strlen(tag));
}

static inline void take(cloche_reader* reader, void* into, size_t size) {
  memcpy(into, reader->at, size);
  reader->at += size;
}

cloche_item cloche_next(cloche_reader* reader) {
  cloche_item item = {.kind = (uint8_t)*reader->at++, .span = {"", 0}};
  switch (item.kind) {
    case CLOCHE_VALUE_INT:
      take(reader, &item.integer, sizeof item.integer);
      break;
    case CLOCHE_VALUE_FLOAT:
      take(reader, &item.number, sizeof item.number);
      break;
    case CLOCHE_VALUE_TEXT:
    case CLOCHE_VALUE_BYTES:
    case CLOCHE_VALUE_TAGGED:
      take(reader, &item.span.size, sizeof(uint32_t));
      item.span.data = reader->at;
      reader->at += item.span.size;
      break;
    case CLOCHE_VALUE_LIST:
    case CLOCHE_VALUE_MAP:
      take(reader, &item.count, sizeof item.count);
      break;
    default:
      break;
  }
  return item;
}

void cloche_skip(cloche_reader* reader) {
  for (size_t left = 1; left > 0; --left) {
    const cloche_item item = cloche_next(reader);
    left += item.kind == CLOCHE_VALUE_MAP ? 2 * item.count : item.count;
    left += item.kind == CLOCHE_VALUE_TAGGED;
  }
}

cloche_reader cloche_field(cloche_reader map, const char* key) {
  static const char null_value = CLOCHE_VALUE_NULL;
  const cloche_item head = cloche_next(&map);
  for (uint32_t i = 0; head.kind == CLOCHE_VALUE_MAP && i < head.count; ++i) {
    cloche_reader value = map;
    const cloche_item name = cloche_next(&value);
    if (name.kind == CLOCHE_VALUE_TEXT && cloche_span_is(name.span, key)) {
      return value;
    }
    cloche_skip(&map);
    cloche_skip(&map);
  }
  return (cloche_reader){&null_value};
}

cloche_item cloche_get(cloche_reader map, const char* key) {
  cloche_reader value = cloche_field(map, key);
  return cloche_next(&value);
}

bool cloche_span_is(cloche_span span, const char* text) {
  return span.size == strlen(text) && memcmp(span.data, text, span.size) == 0;
}
