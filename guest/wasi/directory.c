// A directory is a hash table with chains, whose length is a power of two.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inode.h"

enum { FIRST_BUCKETS = 4 };

static directory_entry** bucket_of(const inode* directory, cloche_span name) {
  uint32_t hash = 2166136261U;  // FNV-1a
  for (size_t i = 0; i < name.size; ++i) {
    hash = (hash ^ (uint8_t)name.data[i]) * 16777619U;
  }
  return &directory->buckets[(hash ^ (hash >> 16)) & (directory->capacity - 1)];
}

/// The pointer to the entry with this name, or the null at the end of its chain.
static directory_entry** link_to(const inode* directory, cloche_span name) {
  directory_entry** link = bucket_of(directory, name);
  while (*link &&
         ((*link)->name_size != name.size || memcmp((*link)->name, name.data, name.size) != 0)) {
    link = &(*link)->next;
  }
  return link;
}

static bool grow(inode* directory) {
  directory_entry** old = directory->buckets;
  const uint32_t old_capacity = directory->capacity;
  const uint32_t capacity = old_capacity ? 2 * old_capacity : FIRST_BUCKETS;
  directory_entry** buckets = (directory_entry**)calloc(capacity, sizeof *buckets);
  if (!buckets) {
    return false;
  }
  directory->buckets = buckets;
  directory->capacity = capacity;
  for (uint32_t i = 0; i < old_capacity; ++i) {
    while (old[i]) {
      directory_entry* entry = old[i];
      old[i] = entry->next;
      directory_entry** bucket = bucket_of(directory, (cloche_span){entry->name, entry->name_size});
      entry->next = *bucket;
      *bucket = entry;
    }
  }
  free((void*)old);
  return true;
}

static void drop_link(inode* node) {
  --node->links;
  inode_collect(node);
}

inode* directory_find(const inode* directory, cloche_span name) {
  const directory_entry* entry = directory->size > 0 ? *link_to(directory, name) : NULL;
  return entry ? entry->node : NULL;
}

int directory_put(inode* directory, cloche_span name, inode* node) {
  if (directory->size == directory->capacity && !grow(directory)) {
    return ENOSPC;
  }
  directory_entry** link = link_to(directory, name);
  if (*link) {
    ++node->links;
    drop_link((*link)->node);
    (*link)->node = node;
    return 0;
  }
  directory_entry* entry = malloc(sizeof *entry + name.size);
  if (!entry) {
    return ENOSPC;
  }
  *entry = (directory_entry){.node = node, .name_size = name.size};
  memcpy(entry->name, name.data, name.size);
  *link = entry;
  ++node->links;
  ++directory->size;
  inode_disk.used += INODE_ENTRY_COST;
  return 0;
}

void directory_remove(inode* directory, cloche_span name) {
  directory_entry** link = link_to(directory, name);
  directory_entry* entry = *link;
  *link = entry->next;
  --directory->size;
  inode_disk.used -= INODE_ENTRY_COST;
  drop_link(entry->node);
  free(entry);
}
