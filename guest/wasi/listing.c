#include "listing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "layer.h"
#include "mounts.h"

enum { FIRST_CAPACITY = 16 };

int listing_add(listing* entries, cloche_span name, mode_t type, uint64_t number) {
  if (entries->count == entries->capacity) {
    const size_t capacity = entries->capacity ? 2 * entries->capacity : FIRST_CAPACITY;
    listing_item* items = reallocarray(entries->items, capacity, sizeof *items);
    if (!items) {
      return ENOMEM;
    }
    entries->items = items;
    entries->capacity = capacity;
  }
  char* copy = strndup(name.data, name.size);
  if (!copy) {
    return ENOMEM;
  }
  entries->items[entries->count++] = (listing_item){number, type, copy};
  return 0;
}

void listing_free(listing* entries) {
  for (size_t i = 0; i < entries->count; ++i) {
    free(entries->items[i].name);
  }
  free(entries->items);
  *entries = (listing){0};
}

static int add_from_memory(listing* entries, const inode* directory) {
  for (uint32_t i = 0; i < directory->capacity; ++i) {
    for (const directory_entry* entry = directory->buckets[i]; entry; entry = entry->next) {
      TRY(listing_add(entries, (cloche_span){entry->name, entry->name_size},
                      inode_type(entry->node), entry->node->number));
    }
  }
  return 0;
}

/// By name, and a mount before what it hides.
static int compare(const void* first, const void* second) {
  const listing_item* a = first;
  const listing_item* b = second;
  const int order = strcmp(a->name, b->name);
  return order != 0 ? order : (a->number != 0) - (b->number != 0);
}

int listing_load(listing* entries, const inode* node, const char* path) {
  listing_free(entries);
  TRY(node ? add_from_memory(entries, node) : mount_list(path, entries));
  TRY(mounts_list_beneath(path, entries));
  qsort(entries->items, entries->count, sizeof *entries->items, compare);
  size_t kept = 0;
  for (size_t i = 0; i < entries->count; ++i) {
    if (kept > 0 && strcmp(entries->items[kept - 1].name, entries->items[i].name) == 0) {
      free(entries->items[i].name);
    } else {
      entries->items[kept++] = entries->items[i];
    }
  }
  entries->count = kept;
  return 0;
}
