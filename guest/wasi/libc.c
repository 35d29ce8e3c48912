// The parts of POSIX that WASI has no words for: permissions, a working directory, pipes.
//
// A function here replaces libc's when that is alone in its object file. The `__wrap_` ones share
// theirs with others, so the linker redirects them instead; CMakeLists.txt lists those.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <wasi/libc-find-relpath.h>
#include <wasi/libc-nocwd.h>

#include "handles.h"
#include "posix.h"
#include "preview1.h"
#include "vfs.h"

enum { STATVFS_BLOCK = 512 };

/// From this layer's convention to libc's.
static int outcome(int error) {
  if (error) {
    errno = error;
  }
  return error ? -1 : 0;
}

// libc would keep the working directory as text, ".." and all, and look for a preopen to start
// from. Instead, each path goes to the file system as it is.
int __wasilibc_find_relpath(const char* path, const char** prefix, char** relative, size_t size) {
  *prefix = "";
  *relative = (char*)path;
  return AT_FDCWD;
}

int chdir(const char* path) { return outcome(path_change_directory(AT_FDCWD, vfs_path(path))); }

int fchdir(int fd) { return outcome(path_change_directory(fd, vfs_path("."))); }

char* getcwd(char* into, size_t size) {
  const char* path = *path_current_directory() ? path_current_directory() : "/";
  if (!into) {
    return strdup(path);
  }
  return outcome(strlcpy(into, path, size) < size ? 0 : ERANGE) ? NULL : into;
}

static int open_with(int base, const char* path, int flags, va_list rest) {
  const mode_t permissions = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  int fd = 0;
  return outcome(vfs_open(base, vfs_path(path), flags, permissions, &fd)) ? -1 : fd;
}

int __wrap_openat(int base, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_with(base, path, flags, rest);
  va_end(rest);
  return fd;
}

int __wrap_open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_with(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return fd;
}

int __wrap_mkdirat(int base, const char* path, mode_t permissions) {
  return outcome(vfs_mkdir(base, vfs_path(path), permissions));
}

int __wrap_mkdir(const char* path, mode_t permissions) {
  return __wrap_mkdirat(AT_FDCWD, path, permissions);
}

int __wrap_fchmodat(int base, const char* path, mode_t permissions, int flags) {
  const attribute_change change = {.set_permissions = true, .permissions = permissions};
  return outcome(vfs_change_at(base, vfs_path(path), !(flags & AT_SYMLINK_NOFOLLOW), &change));
}

int __wrap_chmod(const char* path, mode_t permissions) {
  return __wrap_fchmodat(AT_FDCWD, path, permissions, 0);
}

int __wrap_fchmod(int fd, mode_t permissions) {
  const attribute_change change = {.set_permissions = true, .permissions = permissions};
  handle* open = NULL;
  return outcome(handle_get(fd, &open) ? EBADF : vfs_change(open->node, open->path, &change));
}

mode_t umask(mode_t mask) {
  const mode_t old = vfs_umask;
  vfs_umask = mask & 0777;
  return old;
}

int __wasilibc_nocwd_fstatat(int base, const char* path, struct stat* status, int flags) {
  return outcome(vfs_stat(base, vfs_path(path), !(flags & AT_SYMLINK_NOFOLLOW), status));
}

int fstat(int fd, struct stat* status) {
  handle* open = NULL;
  return outcome(handle_get(fd, &open) ? EBADF : file_stat(open, status));
}

int __wasilibc_nocwd_faccessat(int base, const char* path, int wanted, int flags) {
  const mode_t bits =
      (wanted & R_OK ? S_IRUSR : 0) | (wanted & W_OK ? S_IWUSR : 0) | (wanted & X_OK ? S_IXUSR : 0);
  const follow_rule follow = flags & AT_SYMLINK_NOFOLLOW ? FOLLOW_BEFORE_SLASH : FOLLOW_ALWAYS;
  place found;
  const int error = path_find(base, vfs_path(path), follow, &found);
  return outcome(error ? error : vfs_check_access(&found, bits));
}

static int describe_disk(struct statvfs* disk) {
  *disk = (struct statvfs){.f_bsize = STATVFS_BLOCK,
                           .f_frsize = STATVFS_BLOCK,
                           .f_blocks = inode_disk.limit / STATVFS_BLOCK,
                           .f_bfree = inode_disk_free() / STATVFS_BLOCK,
                           .f_bavail = inode_disk_free() / STATVFS_BLOCK,
                           .f_files = inode_disk.limit / INODE_ENTRY_COST,
                           .f_ffree = inode_disk_free() / INODE_ENTRY_COST,
                           .f_favail = inode_disk_free() / INODE_ENTRY_COST,
                           .f_namemax = NAME_MAX};
  return 0;
}

int __wrap_statvfs(const char* path, struct statvfs* disk) {
  return access(path, F_OK) == 0 ? describe_disk(disk) : -1;
}

int __wrap_fstatvfs(int fd, struct statvfs* disk) {
  handle* open = NULL;
  return outcome(handle_get(fd, &open)) == 0 ? describe_disk(disk) : -1;
}

int dup(int fd) {
  int copy = 0;
  return outcome(handle_duplicate(fd, &copy)) ? -1 : copy;
}

int dup2(int fd, int copy) { return outcome(handle_duplicate_to(fd, copy)) ? -1 : copy; }

int pipe(int fds[2]) { return outcome(pipe_open(fds)); }

// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
