// The garbage-collected heap: its roots, and how it grows.
#include <string.h>

#include "port.h"
#include "py/gc.h"

enum {
  FIRST_AREA_BYTES = 256 << 10,
  SMALLEST_AREA_BYTES = 64 << 10,
  /// What the heap leaves to `malloc`, for frames and open files.
  HEADROOM_BYTES = 512 << 10,
  SPARE_BYTES = 2 << 20,
  RESERVE_BYTES = 32 << 10,
  SMALLEST_RESERVE_BYTES = 1 << 10,
  FORGOTTEN_STACK_BYTES = 64 << 10,
  /// The allocation table has two bits for a block.
  BLOCKS_PER_TABLE_BYTE = 4,
  /// The state of each block of an object but its first.
  TAIL_BLOCK = 2,
};

extern char __stack_high;

struct heap_roots heap_roots;

void heap_start(void) {
  static char first_area[FIRST_AREA_BYTES] __attribute__((aligned(16)));
  gc_init(first_area, first_area + sizeof first_area);
  // A session that has grown its memory is slow to reset, while free pages in the image cost
  // nothing.
  void* volatile spare = malloc(SPARE_BYTES);
  free(spare);
}

void heap_hold_reserve(void) {
  if (heap_roots.last_resort == NULL) {
    heap_roots.last_resort = gc_alloc(SMALLEST_RESERVE_BYTES, 0);
  }
  for (size_t size = RESERVE_BYTES; heap_roots.reserve == NULL && size >= SMALLEST_RESERVE_BYTES;
       size /= 4) {
    heap_roots.reserve = gc_alloc(size, 0);
  }
}

void heap_release_reserve(void) {
  gc_free(heap_roots.reserve);
  heap_roots.reserve = NULL;
}

__attribute__((noinline)) void heap_forget_stack(void) {
  if (MP_STATE_MEM(area).next != NULL) {
    char stack[FORGOTTEN_STACK_BYTES];
    explicit_bzero(stack, sizeof stack);
  }
}

typedef struct {
  size_t total;
  size_t used;
} heap_bytes;

static heap_bytes measure_heap(void) {
  heap_bytes bytes = {0};
  for (mp_state_mem_area_t* area = &MP_STATE_MEM(area); area != NULL; area = area->next) {
    bytes.total += area->gc_pool_end - area->gc_pool_start;
    for (size_t i = 0; i <= area->gc_last_used_block / BLOCKS_PER_TABLE_BYTE; ++i) {
      const unsigned states = area->gc_alloc_table_start[i];
      bytes.used += __builtin_popcount((states | states >> 1) & 0x55) * MICROPY_BYTES_PER_GC_BLOCK;
    }
  }
  return bytes;
}

/// Adds `wanted` bytes, or as many down to `least` as the memory limit allows.
static bool add_area(size_t wanted, size_t least) {
  void* volatile headroom = malloc(HEADROOM_BYTES);
  if (headroom == NULL) {
    return false;
  }
  char* area = malloc(wanted);
  while (area == NULL && wanted > least) {
    wanted = MAX(wanted / 2, least);
    area = malloc(wanted);
  }
  free(headroom);
  if (area != NULL) {
    gc_add(area, area + wanted);
  }
  return area != NULL;
}

// Only for `gc.mem_free()`, which so counts the present heap alone.
size_t gc_get_max_new_split(void) { return 0; }

bool mp_port_grow_heap(size_t needed) {
  if (needed > MP_SSIZE_MAX) {
    return false;
  }
  // A large object gets an area nearly to itself, which goes back to `malloc` when the object dies.
  if (add_area(MAX(needed + SMALLEST_AREA_BYTES, measure_heap().total / 4), needed)) {
    return true;
  }
  gc_free(heap_roots.last_resort);
  heap_roots.last_resort = NULL;
  return false;
}

static unsigned state_of(const mp_state_mem_area_t* area, size_t block) {
  const unsigned states = area->gc_alloc_table_start[block / BLOCKS_PER_TABLE_BYTE];
  return states >> 2 * (block % BLOCKS_PER_TABLE_BYTE) & 3;
}

/// The collector knows an object only by its start, but C code may hold no more than a pointer into
/// it, as when it walks along a string.
static void keep_object_around(const byte* address) {
  for (const mp_state_mem_area_t* area = &MP_STATE_MEM(area); area != NULL; area = area->next) {
    if (address >= area->gc_pool_start && address < area->gc_pool_end) {
      size_t block = (address - area->gc_pool_start) / MICROPY_BYTES_PER_GC_BLOCK;
      while (state_of(area, block) == TAIL_BLOCK) {
        --block;
      }
      void* start = area->gc_pool_start + block * MICROPY_BYTES_PER_GC_BLOCK;
      gc_collect_root(&start, 1);
    }
  }
}

// Wasm locals cannot be scanned: rewrite.sh makes each function copy its own to the stack.
__attribute__((noinline)) void gc_collect(void) {
  gc_collect_start();
  for (const byte** word = __builtin_frame_address(0); (char*)word < &__stack_high; ++word) {
    keep_object_around(*word);
  }
  gc_collect_root((void**)&heap_roots, sizeof heap_roots / sizeof(void*));
  gc_collect_end();

  // A nearly full heap would be collected again and again for a few bytes.
  const heap_bytes bytes = measure_heap();
  if (bytes.total - bytes.used < bytes.used / 2) {
    add_area(MAX(bytes.used / 2, FIRST_AREA_BYTES), SMALLEST_AREA_BYTES);
  }
}
