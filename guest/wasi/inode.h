// The sandbox's own files, in memory. A function that returns int gives 0 or an errno.
#pragma once

#include <sys/stat.h>

#include "codec.h"

typedef enum : uint8_t {
  INODE_FILE,
  /// A file whose bytes are in the image's read-only block.
  INODE_IMAGE_FILE,
  INODE_DIRECTORY,
  INODE_SYMLINK,
  // This and the later kinds are streams: they have no position.
  INODE_NULL,
  INODE_ZERO,
  INODE_RANDOM,
  INODE_STDIN,
  INODE_STDOUT,
  INODE_STDERR,
  INODE_PIPE,
} inode_kind;

typedef struct inode inode;

typedef struct directory_entry {
  struct directory_entry* next;
  inode* node;
  uint8_t name_size;
  char name[];
} directory_entry;

struct inode {
  inode_kind kind;
  /// It never changes or goes away, so its page of the image stays shared.
  bool read_only;
  uint16_t permissions;
  uint32_t number;
  uint32_t links;
  uint32_t handles;
  /// In bytes; of a directory, in entries.
  uint32_t size;
  /// The length of `chunks` or `buckets`.
  uint32_t capacity;
  union {
    struct chunk** chunks;
    const char* image_bytes;
    directory_entry** buckets;
    char* target;
    struct pipe_buffer* pipe;
  };
  int64_t accessed;
  int64_t modified;
  int64_t changed;
};

/// What counts against `disk`: each file's size, and INODE_ENTRY_COST for each name.
extern struct inode_disk {
  uint64_t limit;
  uint64_t used;
} inode_disk;
enum { INODE_ENTRY_COST = 256, INODE_CHUNK_BYTES = 64 * 1024 };
uint64_t inode_disk_free(void);

extern inode inode_root;

/// A node with no name yet, or null. `inode_collect` frees it unless it has been given one.
inode* inode_make(inode_kind kind, mode_t permissions);
/// Frees the node if no name or handle refers to it.
void inode_collect(inode* node);
/// Finds or makes the node at a canonical path, and the folders above it, whatever their
/// permissions. A new node is read-only if its folder is. Null if a file is in the way.
inode* inode_plant(cloche_span path, inode_kind kind, mode_t permissions);
/// Sets the time of the last change of content to now.
void inode_touch(inode* node);
/// The S_IFMT bits.
mode_t inode_type(const inode* node);
void inode_stat(const inode* node, struct stat* status);
struct timespec timespec_of(int64_t nanoseconds);

// ---- directory.c

inode* directory_find(const inode* directory, cloche_span name);
/// Gives `node` the name, in place of any node that has it.
int directory_put(inode* directory, cloche_span name, inode* node);
/// The name must exist.
void directory_remove(inode* directory, cloche_span name);

// ---- contents.c

/// Returns how many bytes there were.
size_t contents_read(const inode* file, uint64_t offset, char* into, size_t size);
/// Past the quota, nothing is written.
int contents_write(inode* file, uint64_t offset, cloche_span data);
int contents_resize(inode* file, uint64_t size);
