// Operations on paths, in memory and on mounts alike. Each is its POSIX namesake with "at": `base`
// is a directory descriptor or AT_FDCWD. They return 0 or an errno.
#pragma once

#include <string.h>

#include "paths.h"

static inline cloche_span vfs_path(const char* text) { return (cloche_span){text, strlen(text)}; }

extern mode_t vfs_umask;

/// A change of attributes. Times are in nanoseconds.
typedef struct {
  bool set_permissions;
  bool set_accessed;
  bool set_modified;
  mode_t permissions;
  int64_t accessed;
  int64_t modified;
} attribute_change;

int vfs_open(int base, cloche_span path, int flags, mode_t permissions, int* fd);
int vfs_stat(int base, cloche_span path, bool follow, struct stat* status);
/// `wanted` holds S_IRUSR, S_IWUSR and S_IXUSR. The program owns every file, and is not root.
int vfs_check_access(const place* found, mode_t wanted);
/// Changes `node`, or if that is null, the file on a mount at the canonical `path`.
int vfs_change(inode* node, const char* path, const attribute_change* change);
int vfs_change_at(int base, cloche_span path, bool follow, const attribute_change* change);
int vfs_mkdir(int base, cloche_span path, mode_t permissions);
int vfs_symlink(cloche_span target, int base, cloche_span path);
int vfs_readlink(int base, cloche_span path, char* into, size_t capacity, size_t* size);
int vfs_link(int old_base, cloche_span old_path, bool follow, int base, cloche_span path);
int vfs_unlink(int base, cloche_span path);
int vfs_rmdir(int base, cloche_span path);
int vfs_rename(int old_base, cloche_span old_path, int base, cloche_span path);
