// Whole buffers through zlib.
#include <zlib.h>

#include "guest.h"

enum { GZIP_MAGIC = 0x1F, MEMORY_LEVEL = 8 };

/// Runs the stream to its end. A failure throws `[status, message]`.
static JSValue pump(JSContext* ctx, z_stream* stream, bool inflating, bool gzip) {
  uint8_t* output = NULL;
  size_t size = 0;
  int status = Z_OK;
  while (status == Z_OK && !engine_must_stop()) {
    size_t room = (size / 2) + 16384;
    uint8_t* grown = js_realloc(ctx, output, size + room);
    if (!grown) {
      break;
    }
    output = grown;
    stream->next_out = output + size;
    stream->avail_out = room;
    status = inflating ? inflate(stream, Z_NO_FLUSH) : deflate(stream, Z_FINISH);
    size += room - stream->avail_out;
    if (status == Z_STREAM_END && gzip && stream->avail_in > 0 && *stream->next_in == GZIP_MAGIC) {
      status = inflateReset(stream);
    }
  }
  JSValue result = JS_EXCEPTION;
  if (status == Z_STREAM_END) {
    result = new_bytes(ctx, output, size);
  } else {
    JSValue fault = JS_NewArray(ctx);
    JS_SetPropertyUint32(ctx, fault, 0, JS_NewInt32(ctx, status));
    JS_SetPropertyUint32(ctx, fault, 1,
                         JS_NewString(ctx, stream->msg ? stream->msg : "unexpected end of file"));
    JS_Throw(ctx, fault);
  }
  js_free(ctx, output);
  return result;
}

static JSValue convert(JSContext* ctx, JSValueConst self, int argc, JSValueConst* argv,
                       int inflating) {
  int window = (int)integer_of(ctx, argv[1]);
  int level = (int)integer_of(ctx, argv[2]);
  int strategy = (int)integer_of(ctx, argv[3]);
  size_t size = 0;
  z_stream stream = {.next_in = engine_bytes(ctx, argv[0], &size)};
  stream.avail_in = size;
  if (!stream.next_in) {
    return JS_EXCEPTION;
  }
  int status = inflating ? inflateInit2(&stream, window)
                         : deflateInit2(&stream, level, Z_DEFLATED, window, MEMORY_LEVEL, strategy);
  if (status != Z_OK) {
    return JS_ThrowRangeError(ctx, "zlib cannot start: %s", zError(status));
  }
  JSValue result = pump(ctx, &stream, inflating, inflating && window > MAX_WBITS);
  (inflating ? inflateEnd : deflateEnd)(&stream);
  return result;
}

NATIVE(checksum) {
  int64_t start = integer_of(ctx, argv[1]);
  size_t size = 0;
  const uint8_t* data = engine_bytes(ctx, argv[0], &size);
  return data ? JS_NewUint32(ctx, crc32(start, data, size)) : JS_EXCEPTION;
}

void bind_zlib(JSContext* ctx) {
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_MAGIC_DEF("deflate", 4, convert, false),
      JS_CFUNC_MAGIC_DEF("inflate", 4, convert, true),
      JS_CFUNC_DEF("crc32", 2, checksum),
  };
  JS_SetPropertyFunctionList(ctx, bindings, functions, COUNT(functions));
}
