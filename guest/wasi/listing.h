// The names in a directory at one moment, sorted. Reading from such a copy keeps positions stable
// whatever happens to the directory meanwhile.
#pragma once

#include "inode.h"

typedef struct {
  /// 0 for a mount, whose type and number only the host knows. libc then asks with `stat`.
  uint64_t number;
  /// The S_IFMT bits.
  mode_t type;
  char* name;
} listing_item;

typedef struct {
  listing_item* items;
  size_t count;
  size_t capacity;
} listing;

/// Replaces `*entries` with what is in `node`, or if that is null, in the folder on a mount at
/// `path`. It leaves out "." and "..". Returns 0 or an errno.
int listing_load(listing* entries, const inode* node, const char* path);
int listing_add(listing* entries, cloche_span name, mode_t type, uint64_t number);
void listing_free(listing* entries);
