// Copies and fills. Wasmtime runs `memory.copy` and `memory.fill` as calls into the host, which is
// the fastest way for long runs, but most of an interpreter's are a few bytes long.
#include <stddef.h>
#include <stdint.h>

typedef uint64_t __attribute__((aligned(1), may_alias)) word;
typedef uint32_t __attribute__((aligned(1), may_alias)) half_word;

enum { SHORT_RUN = 32 };

// Two overlapping halves cover each size, and all is read before any is written.
void* memmove(void* destination, const void* source, size_t size) {
  char* to = destination;
  const char* from = source;
  if (size > SHORT_RUN) {
    return __builtin_memmove(destination, source, size);
  }
  if (size >= 8) {
    size_t inner = size > 16 ? 8 : 0;
    size_t offsets[] = {0, inner, size - 8 - inner, size - 8};
    uint64_t words[4];
    for (int i = 0; i < 4; i++) {
      words[i] = *(const word*)(from + offsets[i]);
    }
    for (int i = 0; i < 4; i++) {
      *(word*)(to + offsets[i]) = words[i];
    }
  } else if (size >= 4) {
    uint32_t head = *(const half_word*)from;
    uint32_t tail = *(const half_word*)(from + size - 4);
    *(half_word*)to = head;
    *(half_word*)(to + size - 4) = tail;
  } else if (size > 0) {
    char head = from[0];
    char middle = from[size / 2];
    char tail = from[size - 1];
    to[0] = head;
    to[size / 2] = middle;
    to[size - 1] = tail;
  }
  return destination;
}

void* memcpy(void* destination, const void* source, size_t size) __attribute__((alias("memmove")));

void* memset(void* destination, int byte, size_t size) {
  char* to = destination;
  if (size > 4 * SHORT_RUN) {
    return __builtin_memset(destination, byte, size);
  }
  if (size >= 8) {
    uint64_t pattern = (uint8_t)byte * UINT64_C(0x0101010101010101);
    for (size_t at = 0; at < size - 8; at += 8) {
      *(word*)(to + at) = pattern;
    }
    *(word*)(to + size - 8) = pattern;
  } else {
    for (size_t at = 0; at < size; at++) {
      to[at] = (char)byte;
    }
  }
  return destination;
}
