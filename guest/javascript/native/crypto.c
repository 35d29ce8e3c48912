// Hashes, key derivation and symmetric ciphers, from Mbed TLS.
#include <mbedtls/cipher.h>
#include <mbedtls/md.h>
#include <mbedtls/pkcs5.h>
#include <string.h>

#include "guest.h"
#include "wasi/host.h"

typedef struct {
  uint8_t* data;
  size_t size;
} buffer;

static bool buffers_of(JSContext* ctx, JSValueConst* values, int count, buffer* buffers) {
  for (int i = 0; i < count; i++) {
    buffers[i].data = engine_bytes(ctx, values[i], &buffers[i].size);
    if (!buffers[i].data) {
      return false;
    }
  }
  return true;
}

static const mbedtls_md_info_t* hash_named(JSContext* ctx, JSValueConst value) {
  const char* name = JS_ToCString(ctx, value);
  const mbedtls_md_info_t* hash = mbedtls_md_info_from_string(name);
  JS_FreeCString(ctx, name);
  if (!hash) {
    JS_ThrowTypeError(ctx, "Digest method not supported");
  }
  return hash;
}

NATIVE(fill_random) {
  buffer target;
  if (!buffers_of(ctx, argv, 1, &target)) {
    return JS_EXCEPTION;
  }
  host_entropy(target.data, target.size);
  return JS_UNDEFINED;
}

NATIVE(digest) {
  const mbedtls_md_info_t* hash = hash_named(ctx, argv[0]);
  bool keyed = !JS_IsUndefined(argv[2]);
  buffer in[2];
  if (!hash || !buffers_of(ctx, argv + 1, keyed ? 2 : 1, in)) {
    return JS_EXCEPTION;
  }
  uint8_t out[MBEDTLS_MD_MAX_SIZE];
  int status = keyed ? mbedtls_md_hmac(hash, in[1].data, in[1].size, in[0].data, in[0].size, out)
                     : mbedtls_md(hash, in[0].data, in[0].size, out);
  return status == 0 ? new_bytes(ctx, out, mbedtls_md_get_size(hash)) : JS_ThrowOutOfMemory(ctx);
}

NATIVE(pbkdf2) {
  const mbedtls_md_info_t* hash = hash_named(ctx, argv[0]);
  unsigned rounds = integer_of(ctx, argv[1]);
  buffer in[3];
  if (!hash || !buffers_of(ctx, argv + 2, COUNT(in), in)) {
    return JS_EXCEPTION;
  }
  int status =
      mbedtls_pkcs5_pbkdf2_hmac_ext(mbedtls_md_get_type(hash), in[0].data, in[0].size, in[1].data,
                                    in[1].size, rounds, in[2].size, in[2].data);
  return status == 0 ? JS_UNDEFINED : JS_ThrowOutOfMemory(ctx);
}

enum { SALSA_WORDS = 16, SALSA_BYTES = 64 };

/// Salsa20/8 of `state` XOR `input`, into `state` (RFC 7914, section 3).
static void salsa(uint32_t* state, const uint32_t* input) {
  static const uint8_t quarters[8][4] = {{0, 4, 8, 12},  {5, 9, 13, 1},   {10, 14, 2, 6},
                                         {15, 3, 7, 11}, {0, 1, 2, 3},    {5, 6, 7, 4},
                                         {10, 11, 8, 9}, {15, 12, 13, 14}};
  uint32_t x[SALSA_WORDS];
  for (int i = 0; i < SALSA_WORDS; i++) {
    x[i] = state[i] ^= input[i];
  }
#pragma unroll
  for (int step = 0; step < 32; step++) {
    const uint8_t* q = quarters[step % 8];
    x[q[1]] ^= __builtin_rotateleft32(x[q[0]] + x[q[3]], 7);
    x[q[2]] ^= __builtin_rotateleft32(x[q[1]] + x[q[0]], 9);
    x[q[3]] ^= __builtin_rotateleft32(x[q[2]] + x[q[1]], 13);
    x[q[0]] ^= __builtin_rotateleft32(x[q[3]] + x[q[2]], 18);
  }
  for (int i = 0; i < SALSA_WORDS; i++) {
    state[i] += x[i];
  }
}

static void block_mix(const uint32_t* in, uint32_t* out, size_t words) {
  size_t count = words / SALSA_WORDS;
  uint32_t state[SALSA_WORDS];
  memcpy(state, in + words - SALSA_WORDS, SALSA_BYTES);
  for (size_t i = 0; i < count; i++) {
    salsa(state, in + (i * SALSA_WORDS));
    memcpy(out + (((i / 2) + (i % 2 * count / 2)) * SALSA_WORDS), state, SALSA_BYTES);
  }
}

/// scrypt's ROMix, in place. The table has room for a power of two of blocks, and one more.
NATIVE(scrypt_mix) {
  buffer in[2];
  if (!buffers_of(ctx, argv, COUNT(in), in)) {
    return JS_EXCEPTION;
  }
  uint32_t* block = (uint32_t*)in[0].data;
  uint32_t* table = (uint32_t*)in[1].data;
  size_t words = in[0].size / sizeof(uint32_t);
  size_t cost = (in[1].size / in[0].size) - 1;
  uint32_t* spare = table + (cost * words);
  for (size_t i = 0; i < cost; i++) {
    block_mix(memcpy(table + (i * words), block, in[0].size), block, words);
  }
  for (size_t i = 0; i < cost; i++) {
    const uint32_t* entry = table + ((block[words - SALSA_WORDS] & (cost - 1)) * words);
    for (size_t k = 0; k < words; k++) {
      spare[k] = block[k] ^ entry[k];
    }
    block_mix(spare, block, words);
  }
  return JS_UNDEFINED;
}

enum { KEY, IV, INPUT, EXTRA, TAG, CIPHER_BUFFERS };

/// The input of a block mode is whole blocks. A tag that is not empty gets the computed one.
static int run_cipher(mbedtls_cipher_context_t* cipher, bool encrypt, const buffer* in,
                      uint8_t* out) {
  mbedtls_cipher_mode_t mode = mbedtls_cipher_get_cipher_mode(cipher);
  int status = mbedtls_cipher_setkey(cipher, in[KEY].data, (int)in[KEY].size * 8,
                                     encrypt ? MBEDTLS_ENCRYPT : MBEDTLS_DECRYPT);
  if (mode == MBEDTLS_MODE_CBC) {
    status |= mbedtls_cipher_set_padding_mode(cipher, MBEDTLS_PADDING_NONE);
  }
  status |= mbedtls_cipher_set_iv(cipher, in[IV].data, in[IV].size);
  status |= mbedtls_cipher_reset(cipher);
  if (status == 0 && in[TAG].size > 0) {
    status = mbedtls_cipher_update_ad(cipher, in[EXTRA].data, in[EXTRA].size);
  }
  size_t step = mode == MBEDTLS_MODE_ECB ? mbedtls_cipher_get_block_size(cipher) : in[INPUT].size;
  size_t size = 0;
  for (size_t at = 0; status == 0 && at < in[INPUT].size; at += step) {
    status = mbedtls_cipher_update(cipher, in[INPUT].data + at, step, out + at, &size);
  }
  if (status == 0 && mode == MBEDTLS_MODE_CBC && step > 0) {
    status = mbedtls_cipher_finish(cipher, out + size, &size);
  }
  if (status == 0 && in[TAG].size > 0) {
    // The library writes a tag only when it encrypts, though it computes one in both directions.
    cipher->MBEDTLS_PRIVATE(operation) = MBEDTLS_ENCRYPT;
    status = mbedtls_cipher_write_tag(cipher, in[TAG].data, in[TAG].size);
  }
  return status;
}

NATIVE(crypt) {
  const char* name = JS_ToCString(ctx, argv[0]);
  const mbedtls_cipher_info_t* kind = mbedtls_cipher_info_from_string(name);
  JS_FreeCString(ctx, name);
  buffer in[CIPHER_BUFFERS];
  if (!buffers_of(ctx, argv + 2, COUNT(in), in)) {
    return JS_EXCEPTION;
  }
  uint8_t* out = js_malloc(ctx, in[INPUT].size + MBEDTLS_MAX_BLOCK_LENGTH);
  mbedtls_cipher_context_t cipher;
  mbedtls_cipher_init(&cipher);
  bool done = out && mbedtls_cipher_setup(&cipher, kind) == 0 &&
              run_cipher(&cipher, JS_ToBool(ctx, argv[1]), in, out) == 0;
  JSValue result = done ? new_bytes(ctx, out, in[INPUT].size)
                        : JS_ThrowTypeError(ctx, "Invalid parameters for the cipher");
  mbedtls_cipher_free(&cipher);
  js_free(ctx, out);
  return result;
}

void bind_crypto(JSContext* ctx) {
  static const JSCFunctionListEntry functions[] = {
      JS_CFUNC_DEF("fillRandom", 1, fill_random),
      JS_CFUNC_DEF("digest", 3, digest),
      JS_CFUNC_DEF("pbkdf2", 5, pbkdf2),
      JS_CFUNC_DEF("scryptMix", 2, scrypt_mix),
      JS_CFUNC_DEF("crypt", 7, crypt),
  };
  JS_SetPropertyFunctionList(ctx, bindings, functions, COUNT(functions));
}
