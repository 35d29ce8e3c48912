// Whole buffers through zlib and Brotli.
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zlib.h>

#include "guest.h"

enum { GZIP_MAGIC = 0x1F, MEMORY_LEVEL = 8 };

typedef struct {
  uint8_t* data;
  size_t size;
  size_t room;
} growing;

/// False if the cell must stop.
static bool make_room(JSContext* ctx, growing* output) {
  output->room = (output->size / 2) + 16384;
  uint8_t* grown = js_realloc(ctx, output->data, output->size + output->room);
  output->data = grown ? grown : output->data;
  return grown && !engine_must_stop();
}

/// Takes the output. Unless the stream has ended, it throws `[status, message]`.
static JSValue conclude(JSContext* ctx, growing* output, int status, const char* message) {
  JSValue result = JS_EXCEPTION;
  if (status == Z_STREAM_END) {
    result = new_bytes(ctx, output->data, output->size);
  } else {
    JSValue fault = JS_NewArray(ctx);
    JS_SetPropertyUint32(ctx, fault, 0, JS_NewInt32(ctx, status));
    JS_SetPropertyUint32(ctx, fault, 1,
                         JS_NewString(ctx, message ? message : "unexpected end of file"));
    JS_Throw(ctx, fault);
  }
  js_free(ctx, output->data);
  return result;
}

static JSValue pump(JSContext* ctx, z_stream* stream, bool inflating, bool gzip) {
  growing output = {0};
  int status = Z_OK;
  while (status == Z_OK && make_room(ctx, &output)) {
    stream->next_out = output.data + output.size;
    stream->avail_out = output.room;
    status = inflating ? inflate(stream, Z_NO_FLUSH) : deflate(stream, Z_FINISH);
    output.size += output.room - stream->avail_out;
    if (status == Z_STREAM_END && gzip && stream->avail_in > 0 && *stream->next_in == GZIP_MAGIC) {
      status = inflateReset(stream);
    }
  }
  return conclude(ctx, &output, status, stream->msg);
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

NATIVE(brotli_compress) {
  int quality = (int)integer_of(ctx, argv[1]);
  size_t size = 0;
  const uint8_t* data = engine_bytes(ctx, argv[0], &size);
  size_t room = BrotliEncoderMaxCompressedSize(size);
  uint8_t* output = data ? js_malloc(ctx, room) : NULL;
  if (!output) {
    return JS_EXCEPTION;
  }
  bool done = BrotliEncoderCompress(quality, BROTLI_DEFAULT_WINDOW, BROTLI_DEFAULT_MODE, size, data,
                                    &room, output);
  JSValue result = done ? new_bytes(ctx, output, room) : JS_ThrowOutOfMemory(ctx);
  js_free(ctx, output);
  return result;
}

NATIVE(brotli_decompress) {
  size_t left = 0;
  const uint8_t* data = engine_bytes(ctx, argv[0], &left);
  BrotliDecoderState* decoder = data ? BrotliDecoderCreateInstance(NULL, NULL, NULL) : NULL;
  if (!decoder) {
    return data ? JS_ThrowOutOfMemory(ctx) : JS_EXCEPTION;
  }
  growing output = {0};
  BrotliDecoderResult status = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
  while (status == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT && make_room(ctx, &output)) {
    uint8_t* next = output.data + output.size;
    status =
        BrotliDecoderDecompressStream(decoder, &left, &data, &output.room, &next, &output.size);
  }
  BrotliDecoderDestroyInstance(decoder);
  bool cut = status == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT;
  int fault = cut ? Z_BUF_ERROR : Z_DATA_ERROR;
  return conclude(ctx, &output, status == BROTLI_DECODER_RESULT_SUCCESS ? Z_STREAM_END : fault,
                  cut ? NULL : "Decompression failed");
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
      JS_CFUNC_DEF("brotliCompress", 2, brotli_compress),
      JS_CFUNC_DEF("brotliDecompress", 1, brotli_decompress),
      JS_CFUNC_DEF("crc32", 2, checksum),
  };
  JS_SetPropertyFunctionList(ctx, bindings, functions, COUNT(functions));
}
