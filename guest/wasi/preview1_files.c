// WASI's functions on descriptors and paths.
#include <fcntl.h>
#include <stdio.h>

#include "handles.h"
#include "preview1.h"
#include "vfs.h"

static __wasi_filetype_t filetype_of(mode_t mode) {
  switch (mode & S_IFMT) {
    case S_IFREG:
      return __WASI_FILETYPE_REGULAR_FILE;
    case S_IFDIR:
      return __WASI_FILETYPE_DIRECTORY;
    case S_IFLNK:
      return __WASI_FILETYPE_SYMBOLIC_LINK;
    case S_IFCHR:
      return __WASI_FILETYPE_CHARACTER_DEVICE;
    case S_IFBLK:
      return __WASI_FILETYPE_BLOCK_DEVICE;
    default:
      return __WASI_FILETYPE_UNKNOWN;
  }
}

static __wasi_filestat_t filestat_of(const struct stat* status) {
  return (__wasi_filestat_t){.dev = status->st_dev,
                             .ino = status->st_ino,
                             .filetype = filetype_of(status->st_mode),
                             .nlink = status->st_nlink,
                             .size = status->st_size,
                             .atim = nanoseconds_of(status->st_atim),
                             .mtim = nanoseconds_of(status->st_mtim),
                             .ctim = nanoseconds_of(status->st_ctim)};
}

static attribute_change new_times(int64_t accessed, int64_t modified, uint32_t flags) {
  const bool needs_now = flags & (__WASI_FSTFLAGS_ATIM_NOW | __WASI_FSTFLAGS_MTIM_NOW);
  const int64_t now = needs_now ? host_clock(CLOCHE_CLOCK_REALTIME) : 0;
  return (attribute_change){
      .set_accessed = flags & (__WASI_FSTFLAGS_ATIM | __WASI_FSTFLAGS_ATIM_NOW),
      .set_modified = flags & (__WASI_FSTFLAGS_MTIM | __WASI_FSTFLAGS_MTIM_NOW),
      .accessed = flags & __WASI_FSTFLAGS_ATIM_NOW ? now : accessed,
      .modified = flags & __WASI_FSTFLAGS_MTIM_NOW ? now : modified};
}

/// Reads or writes at `offset`, or if that is null, at the descriptor's position.
static int transfer(int fd, const __wasi_iovec_t* parts, size_t count, uint64_t* offset,
                    bool writing, size_t* total) {
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  if (offset && open->type == S_IFIFO) {
    return ESPIPE;
  }
  uint64_t* position = offset ? offset : &open->position;
  // Another thread may close the descriptor while this one waits.
  ++open->references;
  int error = 0;
  *total = 0;
  for (size_t i = 0; i < count; ++i) {
    char* bytes = (char*)parts[i].buf;
    const size_t size = parts[i].buf_len;
    size_t done = 0;
    error = writing ? file_write(open, position, (cloche_span){bytes, size}, &done)
                    : file_read(open, position, bytes, size, &done);
    *total += done;
    // A stream that has given something must not be waited on for more.
    if (error || done < size || (!writing && done > 0 && open->type == S_IFIFO)) {
      break;
    }
  }
  handle_release(open);
  return *total > 0 ? 0 : error;
}

WASI(fd_read)(int fd, const __wasi_iovec_t* parts, size_t count, size_t* done) {
  return transfer(fd, parts, count, NULL, false, done);
}

WASI(fd_write)(int fd, const __wasi_iovec_t* parts, size_t count, size_t* done) {
  return transfer(fd, parts, count, NULL, true, done);
}

WASI(fd_pread)(int fd, const __wasi_iovec_t* parts, size_t count, uint64_t offset, size_t* done) {
  return transfer(fd, parts, count, &offset, false, done);
}

WASI(fd_pwrite)(int fd, const __wasi_iovec_t* parts, size_t count, uint64_t offset, size_t* done) {
  return transfer(fd, parts, count, &offset, true, done);
}

static int seek(int fd, int64_t distance, uint32_t whence, uint64_t* position) {
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  if (open->type == S_IFIFO) {
    return ESPIPE;
  }
  int64_t origin = whence == SEEK_CUR ? (int64_t)open->position : 0;
  if (whence == SEEK_END) {
    struct stat status;
    TRY(file_stat(open, &status));
    origin = status.st_size;
  }
  int64_t target = 0;
  if (whence > SEEK_END || __builtin_add_overflow(origin, distance, &target) || target < 0) {
    return EINVAL;
  }
  *position = open->position = open->type == S_IFCHR ? 0 : target;
  return 0;
}

WASI(fd_seek)(int fd, int64_t distance, uint32_t whence, uint64_t* position) {
  return seek(fd, distance, whence, position);
}

WASI(fd_tell)(int fd, uint64_t* position) { return seek(fd, 0, SEEK_CUR, position); }

WASI(fd_close)(int fd) { return handle_close(fd); }

WASI(fd_renumber)(int fd, int to) {
  TRY(handle_duplicate_to(fd, to));
  return fd == to ? 0 : handle_close(fd);
}

static int check_open(int fd) {
  handle* open = NULL;
  return handle_get(fd, &open);
}

WASI(fd_sync)(int fd) { return check_open(fd); }

WASI(fd_datasync)(int fd) { return check_open(fd); }

WASI(fd_advise)(int fd, uint64_t offset, uint64_t size, uint32_t advice) { return check_open(fd); }

WASI(fd_fdstat_get)(int fd, __wasi_fdstat_t* out) {
  *out = (__wasi_fdstat_t){.fs_filetype = __WASI_FILETYPE_DIRECTORY,
                           .fs_rights_base = UINT64_MAX,
                           .fs_rights_inheriting = UINT64_MAX};
  if (fd == AT_FDCWD) {
    return 0;
  }
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  out->fs_filetype = filetype_of(open->type);
  out->fs_flags = open->flags & (O_APPEND | O_NONBLOCK);
  if (!(open->flags & O_RDONLY)) {
    out->fs_rights_base &= ~(__WASI_RIGHTS_FD_READ | __WASI_RIGHTS_FD_READDIR);
  }
  if (!(open->flags & O_WRONLY)) {
    out->fs_rights_base &= ~__WASI_RIGHTS_FD_WRITE;
  }
  return 0;
}

WASI(fd_fdstat_set_flags)(int fd, int flags) {
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  open->flags = (open->flags & ~(O_APPEND | O_NONBLOCK)) | (flags & (O_APPEND | O_NONBLOCK));
  return 0;
}

WASI(fd_fdstat_set_rights)(int fd, uint64_t rights, uint64_t inherited) { return ENOTSUP; }

WASI(fd_filestat_get)(int fd, __wasi_filestat_t* out) {
  handle* open = NULL;
  struct stat status;
  TRY(handle_get(fd, &open));
  TRY(file_stat(open, &status));
  *out = filestat_of(&status);
  return 0;
}

static int resize(int fd, uint64_t size, bool may_shrink) {
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  if (open->type != S_IFREG || !(open->flags & O_WRONLY)) {
    return EINVAL;
  }
  if (!may_shrink) {
    struct stat status;
    TRY(file_stat(open, &status));
    if (size <= (uint64_t)status.st_size) {
      return 0;
    }
  }
  return file_resize(open->node, open->path, size);
}

WASI(fd_filestat_set_size)(int fd, uint64_t size) { return resize(fd, size, true); }

WASI(fd_allocate)(int fd, uint64_t offset, uint64_t size) {
  return resize(fd, offset + size, false);
}

WASI(fd_filestat_set_times)(int fd, int64_t accessed, int64_t modified, uint32_t flags) {
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  const attribute_change change = new_times(accessed, modified, flags);
  return vfs_change(open->node, open->path, &change);
}

// libc.c hands paths over whole, so no descriptor is a preopen that a program could close.
WASI(fd_prestat_get)(int fd, __wasi_prestat_t* out) { return EBADF; }

WASI(fd_prestat_dir_name)(int fd, const char* name, size_t size) { return EBADF; }

static void copy_what_fits(char* into, size_t capacity, size_t* used, const void* data,
                           size_t size) {
  size = size < capacity - *used ? size : capacity - *used;
  memcpy(into + *used, data, size);
  *used += size;
}

WASI(fd_readdir)(int fd, char* into, size_t capacity, uint64_t cookie, size_t* used) {
  static const listing_item dots[] = {{1, S_IFDIR, "."}, {1, S_IFDIR, ".."}};
  handle* open = NULL;
  TRY(handle_get(fd, &open));
  if (open->type != S_IFDIR) {
    return ENOTDIR;
  }
  if (cookie == 0) {
    TRY(listing_load(&open->entries, open->node, open->path));
  }
  for (*used = 0; cookie < open->entries.count + 2 && *used < capacity; ++cookie) {
    const listing_item* item = cookie < 2 ? &dots[cookie] : &open->entries.items[cookie - 2];
    const __wasi_dirent_t head = {.d_next = cookie + 1,
                                  .d_ino = item->number,
                                  .d_namlen = strlen(item->name),
                                  .d_type = filetype_of(item->type)};
    copy_what_fits(into, capacity, used, &head, sizeof head);
    copy_what_fits(into, capacity, used, item->name, head.d_namlen);
  }
  return 0;
}

WASI(path_open)(int base, uint32_t follow, const char* path, size_t size, int creation,
                uint64_t rights, uint64_t inherited, int flags, int* fd) {
  flags |= creation << __builtin_ctz(O_CREAT);
  flags |= follow ? 0 : O_NOFOLLOW;
  flags |= rights & __WASI_RIGHTS_FD_READ ? O_RDONLY : 0;
  flags |= rights & __WASI_RIGHTS_FD_WRITE ? O_WRONLY : 0;
  return vfs_open(base, (cloche_span){path, size}, flags, 0666, fd);
}

WASI(path_filestat_get)(int base, uint32_t follow, const char* path, size_t size,
                        __wasi_filestat_t* out) {
  struct stat status;
  TRY(vfs_stat(base, (cloche_span){path, size}, follow, &status));
  *out = filestat_of(&status);
  return 0;
}

WASI(path_filestat_set_times)(int base, uint32_t follow, const char* path, size_t size,
                              int64_t accessed, int64_t modified, uint32_t flags) {
  const attribute_change change = new_times(accessed, modified, flags);
  return vfs_change_at(base, (cloche_span){path, size}, follow, &change);
}

WASI(path_create_directory)(int base, const char* path, size_t size) {
  return vfs_mkdir(base, (cloche_span){path, size}, 0777);
}

WASI(path_remove_directory)(int base, const char* path, size_t size) {
  return vfs_rmdir(base, (cloche_span){path, size});
}

WASI(path_unlink_file)(int base, const char* path, size_t size) {
  return vfs_unlink(base, (cloche_span){path, size});
}

WASI(path_link)(int old_base, uint32_t follow, const char* old_path, size_t old_size, int base,
                const char* path, size_t size) {
  return vfs_link(old_base, (cloche_span){old_path, old_size}, follow, base,
                  (cloche_span){path, size});
}

WASI(path_rename)(int old_base, const char* old_path, size_t old_size, int base, const char* path,
                  size_t size) {
  return vfs_rename(old_base, (cloche_span){old_path, old_size}, base, (cloche_span){path, size});
}

WASI(path_symlink)(const char* target, size_t target_size, int base, const char* path,
                   size_t size) {
  return vfs_symlink((cloche_span){target, target_size}, base, (cloche_span){path, size});
}

WASI(path_readlink)(int base, const char* path, size_t size, char* into, size_t capacity,
                    size_t* used) {
  return vfs_readlink(base, (cloche_span){path, size}, into, capacity, used);
}
