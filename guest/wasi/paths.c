// A path is rewritten in place until it is canonical: each symlink or ".." is spliced out, and the
// lookup starts again. So a mount is found by its prefix, and the host never follows a link.
#include "paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "handles.h"
#include "layer.h"
#include "mounts.h"
#include "vfs.h"

enum { MAX_SYMLINKS = 40 };

/// Null until the program leaves /work.
static char* current_directory;

const char* path_current_directory(void) { return current_directory ? current_directory : "/work"; }

bool path_within(cloche_span path, cloche_span folder) {
  return path.size >= folder.size && memcmp(path.data, folder.data, folder.size) == 0 &&
         (path.size == folder.size || path.data[folder.size] == '/');
}

void path_follow_rename(char** path, const char* from, const char* to) {
  if (!*path || !path_within(vfs_path(*path), vfs_path(from))) {
    return;
  }
  const char* rest = *path + strlen(from);
  char* moved = malloc(strlen(to) + strlen(rest) + 1);
  if (moved) {
    memcpy(stpcpy(moved, to), rest, strlen(rest) + 1);
    free(*path);
    *path = moved;
  }
}

void path_current_follow_rename(const char* from, const char* to) {
  path_follow_rename(&current_directory, from, to);
}

int path_change_directory(int base, cloche_span path) {
  place found;
  TRY(path_find(base, path, FOLLOW_ALWAYS, &found));
  if (!S_ISDIR(found.status.st_mode)) {
    return ENOTDIR;
  }
  TRY(vfs_check_access(&found, S_IXUSR));
  char* copy = strdup(found.path);
  if (!copy) {
    return ENOMEM;
  }
  free(current_directory);
  current_directory = copy;
  return 0;
}

/// Replaces the bytes from `start` to `end` with a slash and `text`.
static int splice(char* path, size_t start, size_t end, cloche_span text) {
  const size_t rest = strlen(path + end) + 1;
  if (text.size >= PATH_MAX || start + 1 + text.size + rest > PATH_MAX) {
    return ENAMETOOLONG;
  }
  memmove(path + start + 1 + text.size, path + end, rest);
  path[start] = '/';
  memcpy(path + start + 1, text.data, text.size);
  return 0;
}

/// Drops needless slashes and each ".". `*plain` is the length before the first "..".
static int tidy(place* found, size_t* plain) {
  char* out = found->path;
  const char* first_up = NULL;
  for (const char* in = found->path; *in;) {
    const cloche_span name = {in + 1, strcspn(in + 1, "/")};
    const bool dot = cloche_span_is(name, ".");
    const bool up = cloche_span_is(name, "..");
    if (name.size > NAME_MAX) {
      return ENAMETOOLONG;
    }
    in = name.data + name.size;
    if (!*in) {
      found->wants_directory |= name.size == 0 || dot || up;
      found->ends_in_dot |= dot || up;
    }
    if (up && !first_up) {
      first_up = out;
    }
    if (name.size > 0 && !dot) {
      memmove(out, name.data - 1, name.size + 1);
      out += name.size + 1;
    }
  }
  *out = '\0';
  *plain = (first_up ? first_up : out) - found->path;
  return 0;
}

/// Where the name that ends at `end` has its slash.
static size_t slash_before(const char* path, size_t end) {
  size_t slash = end > 0 ? end - 1 : 0;
  while (slash > 0 && path[slash] != '/') {
    --slash;
  }
  return slash;
}

static int descend_in_memory(place* found, size_t plain, size_t* reached) {
  found->node = &inode_root;
  for (*reached = 0; *reached < plain && found->node->kind == INODE_DIRECTORY;) {
    if (!(found->node->permissions & S_IXUSR)) {
      return EACCES;
    }
    const char* start = found->path + *reached + 1;
    const cloche_span name = {start, strcspn(start, "/")};
    inode* child = directory_find(found->node, name);
    if (!child) {
      break;
    }
    found->parent = found->node;
    found->node = child;
    *reached += name.size + 1;
  }
  inode_stat(found->node, &found->status);
  return 0;
}

/// Goes down the first `plain` bytes while there are folders, and describes the last thing found.
static int descend(place* found, size_t plain, size_t* reached) {
  const cloche_span path = {found->path, plain};
  found->node = found->parent = NULL;
  found->mounted = mounts_hold(path);
  TRY(found->mounted ? mount_find(path, &found->status, reached)
                     : descend_in_memory(found, plain, reached));
  if (*reached < plain && mounts_at_or_beneath(path)) {
    // The way to a mount inside another mount, where the host has no such folder.
    static inode passage = {.kind = INODE_DIRECTORY, .read_only = true, .permissions = 0755};
    found->mounted = false;
    found->node = found->parent = &passage;
    inode_stat(&passage, &found->status);
    *reached = plain;
  }
  return 0;
}

static int read_link(const place* link, size_t end, char* into, size_t capacity, size_t* size) {
  if (link->mounted) {
    return mount_read_link((cloche_span){link->path, end}, into, capacity, size);
  }
  *size = link->node->size < capacity ? link->node->size : capacity;
  memcpy(into, link->node->target, *size);
  return 0;
}

int path_read_link(const place* link, char* into, size_t capacity, size_t* size) {
  return read_link(link, strlen(link->path), into, capacity, size);
}

static __attribute__((noinline)) int splice_link(place* found, size_t end) {
  char target[PATH_MAX];
  size_t size = 0;
  TRY(read_link(found, end, target, sizeof target, &size));
  const size_t start = size > 0 && target[0] == '/' ? 0 : slash_before(found->path, end);
  return splice(found->path, start, end, (cloche_span){target, size});
}

static int start_from(int base, cloche_span path, place* found) {
  if (path.size == 0) {
    return ENOENT;
  }
  if (memchr(path.data, '\0', path.size)) {
    return EINVAL;
  }
  const char* folder = path.data[0] == '/' ? "" : path_current_directory();
  if (path.data[0] != '/' && base != AT_FDCWD) {
    handle* open = NULL;
    TRY(handle_get(base, &open));
    if (open->type != S_IFDIR) {
      return ENOTDIR;
    }
    folder = open->path;
  }
  const size_t size = strlcpy(found->path, folder, PATH_MAX);
  found->wants_directory = found->ends_in_dot = false;
  return size < PATH_MAX ? splice(found->path, size, size, path) : ENAMETOOLONG;
}

static int conclude(place* found, size_t reached) {
  const char* rest = found->path + reached;
  found->exists = !*rest;
  if (!S_ISDIR(found->status.st_mode) && (*rest || found->wants_directory)) {
    return ENOTDIR;
  }
  if (!found->exists) {
    if (strchr(rest + 1, '/') || found->ends_in_dot) {
      return ENOENT;
    }
    found->parent = found->node;
    found->node = NULL;
  }
  const char* slash = strrchr(found->path, '/');
  found->name = vfs_path(slash ? slash + 1 : found->path);
  return 0;
}

int path_resolve(int base, cloche_span path, follow_rule follow, place* found) {
  TRY(start_from(base, path, found));
  for (int links = 0; links <= MAX_SYMLINKS;) {
    size_t plain = 0;
    size_t reached = 0;
    TRY(tidy(found, &plain));
    TRY(descend(found, plain, &reached));
    const bool more = found->path[reached] != '\0';
    const bool follows_last =
        follow == FOLLOW_ALWAYS || (follow == FOLLOW_BEFORE_SLASH && found->wants_directory);
    if (S_ISLNK(found->status.st_mode) && (more || follows_last)) {
      TRY(splice_link(found, reached));
      ++links;
    } else if (more && reached == plain && S_ISDIR(found->status.st_mode)) {
      TRY(splice(found->path, slash_before(found->path, plain), plain + strlen("/.."),
                 vfs_path("")));
    } else {
      return conclude(found, reached);
    }
  }
  return ELOOP;
}

int path_find(int base, cloche_span path, follow_rule follow, place* found) {
  TRY(path_resolve(base, path, follow, found));
  return found->exists ? 0 : ENOENT;
}
