#include "inode.h"

#include <stdlib.h>
#include <string.h>

#include "layer.h"

/// The date of the image's files, 1 January 2025: fixed, and late enough for a ZIP archive.
#define IMAGE_TIME (INT64_C(1735689600) * NANOSECONDS_PER_SECOND)

enum { OWN_DEVICE = 1, PREFERRED_BLOCK = 8192, STAT_BLOCK = 512 };

struct inode_disk inode_disk = {.limit = UINT32_MAX};

inode inode_root = {.kind = INODE_DIRECTORY,
                    .read_only = true,
                    .permissions = 0755,
                    .number = 1,
                    .links = 1,
                    .accessed = IMAGE_TIME,
                    .modified = IMAGE_TIME,
                    .changed = IMAGE_TIME};

uint64_t inode_disk_free(void) {
  return inode_disk.used < inode_disk.limit ? inode_disk.limit - inode_disk.used : 0;
}

static inode* make_at(inode_kind kind, mode_t permissions, int64_t time) {
  static uint32_t last_number = 1;
  inode* node = malloc(sizeof *node);
  if (node) {
    *node = (inode){.kind = kind,
                    .permissions = permissions & ~S_IFMT,
                    .number = ++last_number,
                    .accessed = time,
                    .modified = time,
                    .changed = time};
  }
  return node;
}

inode* inode_make(inode_kind kind, mode_t permissions) {
  return make_at(kind, permissions, host_clock(CLOCHE_CLOCK_REALTIME));
}

void inode_collect(inode* node) {
  if (node->read_only || node->links > 0 || node->handles > 0) {
    return;
  }
  if (node->kind == INODE_FILE) {
    contents_resize(node, 0);
  } else if (node->kind == INODE_SYMLINK) {
    inode_disk.used -= node->size;
    free(node->target);
  } else if (node->kind == INODE_DIRECTORY) {
    free((void*)node->buckets);
  } else if (node->kind == INODE_PIPE) {
    free(node->pipe);
  }
  free(node);
}

static inode* plant_child(inode* folder, cloche_span name, inode_kind kind, mode_t permissions) {
  inode* child = directory_find(folder, name);
  if (child) {
    return child->kind == kind ? child : NULL;
  }
  child = make_at(kind, permissions, IMAGE_TIME);
  if (!child || directory_put(folder, name, child) != 0) {
    free(child);
    return NULL;
  }
  child->read_only = folder->read_only;
  return child;
}

inode* inode_plant(cloche_span path, inode_kind kind, mode_t permissions) {
  const char* end = path.data + path.size;
  inode* node = &inode_root;
  for (const char* name = path.data + 1; node && name < end;) {
    const char* slash = memchr(name, '/', end - name);
    if (!slash) {
      return plant_child(node, (cloche_span){name, end - name}, kind, permissions);
    }
    node = plant_child(node, (cloche_span){name, slash - name}, INODE_DIRECTORY, 0755);
    name = slash + 1;
  }
  return node;
}

void inode_touch(inode* node) {
  node->modified = node->changed = host_clock(CLOCHE_CLOCK_REALTIME);
}

mode_t inode_type(const inode* node) {
  switch (node->kind) {
    case INODE_FILE:
    case INODE_IMAGE_FILE:
      return S_IFREG;
    case INODE_DIRECTORY:
      return S_IFDIR;
    case INODE_SYMLINK:
      return S_IFLNK;
    case INODE_NULL:
    case INODE_ZERO:
    case INODE_RANDOM:
      return S_IFCHR;
    default:
      return S_IFIFO;
  }
}

struct timespec timespec_of(int64_t nanoseconds) {
  const int64_t rest = nanoseconds % NANOSECONDS_PER_SECOND;
  return (struct timespec){.tv_sec = (nanoseconds / NANOSECONDS_PER_SECOND) - (rest < 0),
                           .tv_nsec = (long)(rest < 0 ? rest + NANOSECONDS_PER_SECOND : rest)};
}

void inode_stat(const inode* node, struct stat* status) {
  *status = (struct stat){.st_dev = OWN_DEVICE,
                          .st_ino = node->number,
                          .st_nlink = node->links,
                          .st_mode = inode_type(node) | node->permissions,
                          .st_uid = CLOCHE_USER_ID,
                          .st_gid = CLOCHE_USER_ID,
                          .st_size = node->size,
                          .st_blksize = PREFERRED_BLOCK,
                          .st_blocks = ((blkcnt_t)node->size + STAT_BLOCK - 1) / STAT_BLOCK,
                          .st_atim = timespec_of(node->accessed),
                          .st_mtim = timespec_of(node->modified),
                          .st_ctim = timespec_of(node->changed)};
}
