// From a path as a program spells it to the file that it names, in memory or on a mount.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "inode.h"

/// A canonical path is absolute, and has no symlink, ".", ".." or needless slash. The root's is "".
typedef struct {
  bool exists;
  bool mounted;
  /// The spelling ended in a slash or a dot.
  bool wants_directory;
  /// The spelling ended in "." or "..", which cannot be removed or renamed.
  bool ends_in_dot;
  struct stat status;
  /// In memory: the node if it exists, and its folder unless it is the root.
  inode* node;
  inode* parent;
  /// Within `path`.
  cloche_span name;
  /// Canonical, but for a last symlink that was not followed.
  char path[PATH_MAX];
} place;

/// When a symlink at the end of a path is followed.
typedef enum { FOLLOW_ALWAYS, FOLLOW_BEFORE_SLASH, FOLLOW_NEVER } follow_rule;

/// Resolves `path` from the directory descriptor `base`, or AT_FDCWD. A missing last name is not an
/// error.
int path_resolve(int base, cloche_span path, follow_rule follow, place* found);
/// The same, but a missing last name is ENOENT.
int path_find(int base, cloche_span path, follow_rule follow, place* found);
/// Copies the target of the symlink at `link`, as much as fits, and gives that length.
int path_read_link(const place* link, char* into, size_t capacity, size_t* size);

/// Whether `path` is `folder`, or is beneath it. Both are canonical.
bool path_within(cloche_span path, cloche_span folder);
/// Updates `*path`, which is on the heap, after `from` has been renamed.
void path_follow_rename(char** path, const char* from, const char* to);

const char* path_current_directory(void);
int path_change_directory(int base, cloche_span path);
void path_current_follow_rename(const char* from, const char* to);
