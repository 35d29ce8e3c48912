// What happens once, while the image is built.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "inode.h"
#include "layer.h"
#include "vfs.h"

enum { WASM_PAGE = 64 * 1024 };

volatile uint32_t cloche_interrupt_pending;

static struct cloche_interrupt_write interrupt_writes[CLOCHE_MAX_INTERRUPT_WRITES];
static uint32_t interrupt_write_count;

void cloche_on_interrupt(volatile void* word, uint32_t mask) {
  if (interrupt_write_count == CLOCHE_MAX_INTERRUPT_WRITES) {
    abort();
  }
  interrupt_writes[interrupt_write_count++] =
      (struct cloche_interrupt_write){(uintptr_t)word, mask};
}

static inode* plant(cloche_span path, inode_kind kind, mode_t permissions) {
  inode* node = inode_plant(path, kind, permissions);
  if (!node) {
    abort();
  }
  return node;
}

static void plant_fixed_files(void) {
  static const struct {
    const char* path;
    inode_kind kind;
    mode_t permissions;
  } fixed[] = {
      {"/work", INODE_DIRECTORY, 0755},    {"/tmp", INODE_DIRECTORY, 01777},
      {"/dev/null", INODE_NULL, 0666},     {"/dev/zero", INODE_ZERO, 0666},
      {"/dev/random", INODE_RANDOM, 0666}, {"/dev/urandom", INODE_RANDOM, 0666},
      {"/dev/stdin", INODE_STDIN, 0400},   {"/dev/stdout", INODE_STDOUT, 0200},
      {"/dev/stderr", INODE_STDERR, 0200},
  };
  for (size_t i = 0; i < sizeof fixed / sizeof *fixed; ++i) {
    const cloche_span path = {fixed[i].path, strlen(fixed[i].path)};
    plant(path, fixed[i].kind, fixed[i].permissions)->read_only = fixed[i].kind != INODE_DIRECTORY;
  }
  int fd = 0;
  if (vfs_open(AT_FDCWD, vfs_path("/dev/stdin"), O_RDONLY, 0, &fd) ||
      vfs_open(AT_FDCWD, vfs_path("/dev/stdout"), O_WRONLY, 0, &fd) ||
      vfs_open(AT_FDCWD, vfs_path("/dev/stderr"), O_WRONLY, 0, &fd)) {
    abort();
  }
}

static void plant_image_files(cloche_reader files) {
  for (uint32_t left = cloche_next(&files).count; left > 0; --left) {
    cloche_next(&files);
    inode* file = plant(cloche_next(&files).span, INODE_IMAGE_FILE, 0644);
    const cloche_span bytes = cloche_next(&files).span;
    file->read_only = true;
    file->image_bytes = bytes.data;
    file->size = bytes.size;
  }
}

static void put_pair(cloche_writer* writer, uint32_t first, uint32_t second) {
  cloche_put_list(writer, 2);
  cloche_put_int(writer, first);
  cloche_put_int(writer, second);
}

static void put_layout(cloche_writer* answer, const char* block, uint32_t size) {
  cloche_put_list(answer, 2);
  cloche_put_bool(answer, true);
  cloche_put_map(answer, 2);
  cloche_put_string(answer, "read_only");
  put_pair(answer, (uintptr_t)block, size);
  cloche_put_string(answer, "interrupt");
  cloche_put_list(answer, interrupt_write_count);
  for (uint32_t i = 0; i < interrupt_write_count; ++i) {
    put_pair(answer, interrupt_writes[i].address, interrupt_writes[i].mask);
  }
}

void boot_serve(const struct cloche_frame_header* header) {
  // The block becomes read-only, so it is whole pages that malloc knows nothing of.
  const uint32_t size = (header->length + WASM_PAGE - 1) / WASM_PAGE * WASM_PAGE;
  char* block = sbrk((intptr_t)size);
  if ((intptr_t)block == -1) {
    abort();
  }
  host_receive(block, header->length);
  plant_image_files((cloche_reader){block});
  plant_fixed_files();
  cloche_on_interrupt(&cloche_interrupt_pending, 1);
  // What the image holds is not the session's.
  inode_disk.used = 0;

  cloche_writer answer = {0};
  if (interpreter_boot()) {
    put_layout(&answer, block, size);
  } else {
    put_failure(&answer, "BootError", "the interpreter did not start");
  }
  host_send(CLOCHE_FRAME_RESULT, header->id, answer.data, answer.size);
  cloche_writer_free(&answer);
}
