// A file's bytes, in chunks, so that it grows without being copied. What no chunk holds reads as 0.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inode.h"
#include "layer.h"

typedef struct chunk {
  uint32_t used;
  uint32_t capacity;
  char bytes[];
} chunk;

static size_t smaller(uint64_t a, size_t b) { return a < b ? a : b; }

static uint32_t chunks_for(uint64_t size) {
  return (size + INODE_CHUNK_BYTES - 1) / INODE_CHUNK_BYTES;
}

size_t contents_read(const inode* file, uint64_t offset, char* into, size_t size) {
  if (offset >= file->size) {
    return 0;
  }
  size = smaller(file->size - offset, size);
  if (file->kind == INODE_IMAGE_FILE) {
    memcpy(into, file->image_bytes + offset, size);
    return size;
  }
  for (size_t done = 0; done < size;) {
    const uint32_t index = (offset + done) / INODE_CHUNK_BYTES;
    const uint32_t start = (offset + done) % INODE_CHUNK_BYTES;
    const size_t step = smaller(INODE_CHUNK_BYTES - start, size - done);
    const chunk* part = index < file->capacity ? file->chunks[index] : NULL;
    size_t stored = 0;
    if (part && part->used > start) {
      stored = smaller(part->used - start, step);
      memcpy(into + done, part->bytes + start, stored);
    }
    memset(into + done + stored, 0, step - stored);
    done += step;
  }
  return size;
}

static int check_room(const inode* file, uint64_t size) {
  if (size > file->size && size - file->size > inode_disk_free()) {
    return ENOSPC;
  }
  return size > UINT32_MAX ? EFBIG : 0;
}

static void set_size(inode* file, uint32_t size) {
  inode_disk.used = inode_disk.used - file->size + size;
  file->size = size;
}

static int reserve_table(inode* file, uint32_t count) {
  if (count <= file->capacity) {
    return 0;
  }
  count += count / 2;
  chunk** chunks = (chunk**)realloc((void*)file->chunks, count * sizeof *chunks);
  if (!chunks) {
    return ENOSPC;
  }
  memset((void*)(chunks + file->capacity), 0, (count - file->capacity) * sizeof *chunks);
  file->chunks = chunks;
  file->capacity = count;
  return 0;
}

static int write_chunk(inode* file, uint32_t index, uint32_t start, cloche_span data) {
  chunk* part = file->chunks[index];
  const uint32_t end = start + data.size;
  if (!part || part->capacity < end) {
    // Most files are small, so only the first chunk starts short.
    const uint32_t used = part ? part->used : 0;
    const uint32_t capacity =
        index > 0 ? INODE_CHUNK_BYTES : smaller(end + used, INODE_CHUNK_BYTES);
    part = realloc(file->chunks[index], sizeof *part + capacity);
    if (!part) {
      return ENOSPC;
    }
    *part = (chunk){.used = used, .capacity = capacity};
    file->chunks[index] = part;
  }
  if (start > part->used) {
    memset(part->bytes + part->used, 0, start - part->used);
  }
  memcpy(part->bytes + start, data.data, data.size);
  if (end > part->used) {
    part->used = end;
  }
  return 0;
}

int contents_write(inode* file, uint64_t offset, cloche_span data) {
  TRY(check_room(file, offset + data.size));
  TRY(reserve_table(file, chunks_for(offset + data.size)));
  for (size_t done = 0; done < data.size;) {
    const uint32_t at = offset + done;
    const uint32_t start = at % INODE_CHUNK_BYTES;
    const size_t step = smaller(INODE_CHUNK_BYTES - start, data.size - done);
    TRY(write_chunk(file, at / INODE_CHUNK_BYTES, start, (cloche_span){data.data + done, step}));
    if (at + step > file->size) {
      set_size(file, at + step);
    }
    done += step;
  }
  return 0;
}

int contents_resize(inode* file, uint64_t size) {
  TRY(check_room(file, size));
  const uint32_t kept = chunks_for(size);
  for (uint32_t i = kept; i < file->capacity; ++i) {
    free(file->chunks[i]);
    file->chunks[i] = NULL;
  }
  if (kept == 0) {
    free((void*)file->chunks);
    file->chunks = NULL;
    file->capacity = 0;
  } else if (kept <= file->capacity && file->chunks[kept - 1]) {
    chunk* last = file->chunks[kept - 1];
    last->used = smaller(size - ((uint64_t)(kept - 1) * INODE_CHUNK_BYTES), last->used);
  }
  set_size(file, size);
  return 0;
}
