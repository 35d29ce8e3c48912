// JavaScript values to and from the wire. What is not plain data goes through src/host/values.ts.
#include <math.h>

#include "guest.h"

static const int64_t max_safe_integer = (1LL << 53) - 1;

JSValue new_bytes(JSContext* ctx, const void* data, size_t size) {
  JSValue arguments[] = {JS_NewArrayBufferCopy(ctx, data, size), JS_UNDEFINED, JS_UNDEFINED};
  if (JS_IsException(arguments[0])) {
    return JS_EXCEPTION;
  }
  JSValue bytes = JS_NewTypedArray(ctx, COUNT(arguments), arguments, JS_TYPED_ARRAY_UINT8);
  JS_FreeValue(ctx, arguments[0]);
  return bytes;
}

static JSValue read_list(JSContext* ctx, cloche_reader* reader, uint32_t count) {
  JSValue list = JS_NewArray(ctx);
  for (uint32_t i = 0; i < count && !JS_IsException(list); i++) {
    JSValue item = read_value(ctx, reader);
    if (JS_IsException(item) ||
        JS_DefinePropertyValueUint32(ctx, list, i, item, JS_PROP_C_W_E) < 0) {
      JS_FreeValue(ctx, list);
      return JS_EXCEPTION;
    }
  }
  return list;
}

/// Takes `content`.
static JSValue from_wire(JSContext* ctx, cloche_span tag, JSValue content) {
  return call_hook(ctx, "fromWire", 2,
                   (JSValue[]){JS_NewStringLen(ctx, tag.data, tag.size), content});
}

static JSValue read_pairs(JSContext* ctx, cloche_reader* reader, uint32_t count) {
  return from_wire(ctx, (cloche_span){"map", 3}, read_list(ctx, reader, 2 * count));
}

static bool keys_are_text(cloche_reader reader, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (cloche_next(&reader).kind != CLOCHE_VALUE_TEXT) {
      return false;
    }
    cloche_skip(&reader);
  }
  return true;
}

static JSValue read_object(JSContext* ctx, cloche_reader* reader, uint32_t count) {
  JSValue object = JS_NewObject(ctx);
  for (uint32_t i = 0; i < count && !JS_IsException(object); i++) {
    JSValue key = read_value(ctx, reader);
    JSAtom name = JS_IsException(key) ? JS_ATOM_NULL : JS_ValueToAtom(ctx, key);
    JS_FreeValue(ctx, key);
    JSValue value = name == JS_ATOM_NULL ? JS_EXCEPTION : read_value(ctx, reader);
    if (JS_IsException(value) ||
        JS_DefinePropertyValue(ctx, object, name, value, JS_PROP_C_W_E) < 0) {
      JS_FreeValue(ctx, object);
      object = JS_EXCEPTION;
    }
    JS_FreeAtom(ctx, name);
  }
  return object;
}

JSValue read_value(JSContext* ctx, cloche_reader* reader) {
  cloche_item item = cloche_next(reader);
  switch (item.kind) {
    case CLOCHE_VALUE_NULL:
      return JS_NULL;
    case CLOCHE_VALUE_FALSE:
    case CLOCHE_VALUE_TRUE:
      return JS_NewBool(ctx, item.kind == CLOCHE_VALUE_TRUE);
    case CLOCHE_VALUE_INT:
      return item.integer > max_safe_integer || item.integer < -max_safe_integer
                 ? JS_NewBigInt64(ctx, item.integer)
                 : JS_NewInt64(ctx, item.integer);
    case CLOCHE_VALUE_FLOAT:
      return JS_NewFloat64(ctx, item.number);
    case CLOCHE_VALUE_TEXT:
      return JS_NewStringLen(ctx, item.span.data, item.span.size);
    case CLOCHE_VALUE_BYTES:
      return new_bytes(ctx, item.span.data, item.span.size);
    case CLOCHE_VALUE_LIST:
      return read_list(ctx, reader, item.count);
    case CLOCHE_VALUE_MAP:
      return keys_are_text(*reader, item.count) ? read_object(ctx, reader, item.count)
                                                : read_pairs(ctx, reader, item.count);
    case CLOCHE_VALUE_TAGGED:
      return cloche_span_is(item.span, "map") ? read_pairs(ctx, reader, cloche_next(reader).count)
                                              : from_wire(ctx, item.span, read_value(ctx, reader));
  }
  return JS_UNDEFINED;
}

bool write_text(JSContext* ctx, cloche_writer* writer, JSValueConst value, uint64_t limit) {
  size_t size = 0;
  const char* text = JS_IsException(value) ? NULL : JS_ToCStringLen(ctx, &size, value);
  if (text && size > limit) {
    for (size = limit; size > 0 && (text[size] & 0xC0) == 0x80;) {
      size--;
    }
  }
  cloche_put_text(writer, text ? text : "", size);
  JS_FreeCString(ctx, text);
  return text != NULL;
}

typedef struct {
  JSContext* ctx;
  cloche_writer* writer;
  bool strict;
} encoder;

static bool put(const encoder* out, JSValueConst value, int depth);

static bool put_taken(const encoder* out, JSValue value, int depth) {
  bool done = !JS_IsException(value) && put(out, value, depth);
  JS_FreeValue(out->ctx, value);
  return done;
}

/// As a list, or as a map if the array holds each key before its value.
static bool put_array(const encoder* out, JSValueConst array, bool as_map, int depth) {
  uint32_t count = integer_of(out->ctx, JS_GetPropertyStr(out->ctx, array, "length"));
  if (as_map) {
    cloche_put_map(out->writer, count / 2);
  } else {
    cloche_put_list(out->writer, count);
  }
  for (uint32_t i = 0; i < count; i++) {
    if (!put_taken(out, JS_GetPropertyUint32(out->ctx, array, i), depth + 1)) {
      return false;
    }
  }
  return true;
}

static bool put_object(const encoder* out, JSValueConst object, int depth) {
  JSContext* ctx = out->ctx;
  JSPropertyEnum* keys = NULL;
  uint32_t count = 0;
  if (JS_GetOwnPropertyNames(ctx, &keys, &count, object, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY)) {
    return false;
  }
  cloche_put_map(out->writer, count);
  bool done = true;
  for (uint32_t i = 0; i < count; i++) {
    done = done && put_taken(out, JS_AtomToString(ctx, keys[i].atom), depth + 1) &&
           put_taken(out, JS_GetProperty(ctx, object, keys[i].atom), depth + 1);
    JS_FreeAtom(ctx, keys[i].atom);
  }
  js_free(ctx, keys);
  return done;
}

static bool put_converted(const encoder* out, JSValueConst value, int depth) {
  JSContext* ctx = out->ctx;
  JSValue pair = call_hook(ctx, "toWire", 2,
                           (JSValue[]){JS_DupValue(ctx, value), JS_NewBool(ctx, out->strict)});
  if (JS_IsException(pair)) {
    return false;
  }
  JSValue label = JS_GetPropertyUint32(ctx, pair, 0);
  JSValue content = JS_GetPropertyUint32(ctx, pair, 1);
  cloche_span tag = {0};
  tag.data = JS_ToCStringLen(ctx, &tag.size, label);
  if (tag.size > 0) {
    cloche_put_tag(out->writer, tag.data);
  }
  bool done = tag.data && (cloche_span_is(tag, "map") ? put_array(out, content, true, depth + 1)
                                                      : put(out, content, depth + 1));
  JS_FreeCString(ctx, tag.data);
  JS_FreeValue(ctx, label);
  JS_FreeValue(ctx, content);
  JS_FreeValue(ctx, pair);
  return done;
}

static void put_number(const encoder* out, JSValueConst value) {
  double number = 0;
  JS_ToFloat64(out->ctx, &number, value);
  bool negative_zero = number == 0 && signbit(number);
  if (number == trunc(number) && fabs(number) <= (double)max_safe_integer && !negative_zero) {
    cloche_put_int(out->writer, (int64_t)number);
  } else {
    cloche_put_float(out->writer, number);
  }
}

static bool put_composite(const encoder* out, JSValueConst value, int depth) {
  switch (engine_shape_of(out->ctx, value)) {
    case ENGINE_ARRAY:
      return put_array(out, value, false, depth);
    case ENGINE_PLAIN_OBJECT:
      return put_object(out, value, depth);
    case ENGINE_BYTES: {
      size_t size = 0;
      const uint8_t* data = engine_bytes(out->ctx, value, &size);
      if (data) {
        cloche_put_bytes(out->writer, data, size);
      }
      return data != NULL;
    }
    default:
      return put_converted(out, value, depth);
  }
}

static bool put(const encoder* out, JSValueConst value, int depth) {
  if (depth >= CLOCHE_MAX_VALUE_DEPTH) {
    JS_ThrowRangeError(out->ctx, "The value holds itself, or is nested too deeply to be sent");
    return false;
  }
  bool done = true;
  if (JS_IsNull(value)) {
    cloche_put_null(out->writer);
  } else if (JS_IsBool(value)) {
    cloche_put_bool(out->writer, JS_ToBool(out->ctx, value));
  } else if (JS_IsNumber(value)) {
    put_number(out, value);
  } else if (JS_IsString(value)) {
    done = write_text(out->ctx, out->writer, value, UINT64_MAX);
  } else {
    done = put_composite(out, value, depth);
  }
  if (done && !cloche_fits(out->writer)) {
    JS_ThrowRangeError(out->ctx, "The value is too large to be sent: the limit is %llu bytes",
                       (unsigned long long)cloche_session_limits.max_message);
    return false;
  }
  return done;
}

bool write_value(JSContext* ctx, cloche_writer* writer, JSValueConst value, bool strict) {
  // A result's value is inside its map.
  return put(&(encoder){ctx, writer, strict}, value, 1);
}
