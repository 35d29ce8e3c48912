#include "mounts.h"

#include <errno.h>
#include <stdlib.h>

#include "layer.h"

enum { FIRST_MOUNT_DEVICE = 2, LARGEST_TRANSFER = 1 << 20, STAT_BLOCK = 512 };

typedef struct {
  cloche_span path;
  bool writable;
} mount;

static mount* mounts;
static size_t mount_count;

void mounts_configure(cloche_reader granted) {
  const uint32_t count = cloche_next(&granted).count;
  if (count == 0 && mount_count == 0) {
    return;
  }
  for (size_t i = 0; i < mount_count; ++i) {
    free((char*)mounts[i].path.data);
  }
  mounts = reallocarray(mounts, count + 1, sizeof *mounts);
  for (mount_count = 0; mount_count < count; ++mount_count, cloche_skip(&granted)) {
    const cloche_span path = cloche_get(granted, "path").span;
    const char* copy = strndup(path.data, path.size);
    // Without the mount, what the program writes there would silently stay in memory.
    if (!mounts || !copy) {
      abort();
    }
    mounts[mount_count] =
        (mount){{copy, path.size}, cloche_get(granted, "writable").kind == CLOCHE_VALUE_TRUE};
    // The folders above it are real, so that files can be made beside the mount.
    inode_plant((cloche_span){copy, strrchr(copy, '/') - copy}, INODE_DIRECTORY, 0755);
  }
}

/// The innermost mount that holds `path`, or null.
static const mount* holder_of(cloche_span path) {
  const mount* best = NULL;
  for (size_t i = 0; i < mount_count; ++i) {
    if (path_within(path, mounts[i].path) && (!best || mounts[i].path.size > best->path.size)) {
      best = &mounts[i];
    }
  }
  return best;
}

bool mounts_hold(cloche_span path) { return holder_of(path) != NULL; }

bool mount_is_writable(cloche_span path) {
  const mount* holder = holder_of(path);
  return holder && holder->writable;
}

bool mounts_at_or_beneath(cloche_span path) {
  for (size_t i = 0; i < mount_count; ++i) {
    if (path_within(mounts[i].path, path)) {
      return true;
    }
  }
  return false;
}

int mounts_list_beneath(const char* path, listing* entries) {
  const cloche_span folder = vfs_path(path);
  for (size_t i = 0; i < mount_count; ++i) {
    if (mounts[i].path.size > folder.size && path_within(mounts[i].path, folder)) {
      const char* name = mounts[i].path.data + folder.size + 1;
      TRY(listing_add(entries, (cloche_span){name, strcspn(name, "/")}, 0, 0));
    }
  }
  return 0;
}

/// One call to the host: `begin` it, add its fields, and `finish` it.
typedef struct {
  const mount* holder;
  cloche_writer request;
  cloche_answer answer;
  char small[256];
} exchange;

static void end_exchange(exchange* call) { free(call->answer.storage); }
#define EXCHANGE __attribute__((cleanup(end_exchange))) exchange

static void put_bytes_field(exchange* call, const char* key, cloche_span bytes) {
  cloche_put_string(&call->request, key);
  cloche_put_bytes(&call->request, bytes.data, bytes.size);
}

static void put_path_field(exchange* call, const char* key, cloche_span path) {
  const size_t prefix = call->holder->path.size;
  put_bytes_field(call, key, (cloche_span){path.data + prefix, path.size - prefix});
}

static int begin(exchange* call, const char* operation, cloche_span path, uint32_t fields) {
  call->answer.storage = NULL;
  call->holder = holder_of(path);
  if (!call->holder) {
    return ESTALE;
  }
  call->request = (cloche_writer)CLOCHE_WRITER_IN(call->small);
  cloche_put_list(&call->request, 2);
  cloche_put_string(&call->request, "mount");
  cloche_put_map(&call->request, 3 + fields);
  put_string_field(&call->request, "operation", operation);
  put_string_field(&call->request, "mount", call->holder->path.data);
  put_path_field(call, "path", path);
  return 0;
}

/// Other threads stand still meanwhile, so that each file operation is atomic for them.
static int finish(exchange* call) {
  int error = 0;
  if (!cloche_fits(&call->request)) {
    error = ENOMEM;
  } else if (!call_without_switching(&call->request, &call->answer)) {
    // Only the main thread can take the interrupt; another would try again without end.
    error = cloche_thread_current() == 0 ? EINTR : ECANCELED;
  } else if (!call->answer.ok) {
    error = errno_of_failure(call->answer.value);
  }
  cloche_writer_free(&call->request);
  return error;
}

static size_t copy_answer(exchange* call, char* into, size_t capacity) {
  const cloche_span bytes = cloche_next(&call->answer.value).span;
  const size_t size = bytes.size < capacity ? bytes.size : capacity;
  memcpy(into, bytes.data, size);
  return size;
}

static size_t transfer_size(size_t wanted) {
  const uint64_t half = cloche_session_limits.max_message / 2;
  const size_t largest = half < LARGEST_TRANSFER ? half : LARGEST_TRANSFER;
  return wanted < largest ? wanted : largest;
}

int mount_find(cloche_span path, struct stat* status, size_t* reached) {
  EXCHANGE call;
  TRY(begin(&call, "find", path, 0));
  const size_t prefix = call.holder->path.size;
  const dev_t device = FIRST_MOUNT_DEVICE + (call.holder - mounts);
  TRY(finish(&call));
  const cloche_reader found = call.answer.value;
  const int64_t size = cloche_get(found, "size").integer;
  *reached = prefix + cloche_get(found, "reached").integer;
  *status = (struct stat){.st_dev = device,
                          .st_ino = cloche_get(found, "inode").integer,
                          .st_nlink = cloche_get(found, "links").integer,
                          .st_mode = cloche_get(found, "mode").integer,
                          .st_uid = CLOCHE_USER_ID,
                          .st_gid = CLOCHE_USER_ID,
                          .st_size = size,
                          .st_blksize = INODE_CHUNK_BYTES,
                          .st_blocks = (size + STAT_BLOCK - 1) / STAT_BLOCK,
                          .st_atim = timespec_of(cloche_get(found, "accessed").integer),
                          .st_mtim = timespec_of(cloche_get(found, "modified").integer),
                          .st_ctim = timespec_of(cloche_get(found, "changed").integer)};
  return 0;
}

int mount_read_link(cloche_span path, char* into, size_t capacity, size_t* size) {
  EXCHANGE call;
  TRY(begin(&call, "readlink", path, 0));
  TRY(finish(&call));
  *size = copy_answer(&call, into, capacity);
  return 0;
}

int mount_list(const char* path, listing* entries) {
  for (cloche_item cursor = {.kind = CLOCHE_VALUE_INT}; cursor.kind == CLOCHE_VALUE_INT;) {
    EXCHANGE call;
    TRY(begin(&call, "list", vfs_path(path), 2));
    put_int_field(&call.request, "cursor", cursor.integer);
    put_int_field(&call.request, "size", transfer_size(SIZE_MAX));
    TRY(finish(&call));
    cloche_reader page = cloche_field(call.answer.value, "entries");
    for (uint32_t left = cloche_next(&page).count; left > 0; --left) {
      cloche_next(&page);
      const cloche_span name = cloche_next(&page).span;
      const mode_t type = cloche_next(&page).integer;
      TRY(listing_add(entries, name, type, cloche_next(&page).integer));
    }
    cursor = cloche_get(call.answer.value, "next");
  }
  return 0;
}

int mount_read(const char* path, uint64_t offset, char* into, size_t size, size_t* done) {
  *done = 0;
  for (bool more = true; more && *done < size;) {
    const size_t step = transfer_size(size - *done);
    EXCHANGE call;
    TRY(begin(&call, "read", vfs_path(path), 2));
    put_int_field(&call.request, "offset", (int64_t)(offset + *done));
    put_int_field(&call.request, "size", step);
    TRY(finish(&call));
    const size_t got = copy_answer(&call, into + *done, step);
    *done += got;
    more = got == step;
  }
  return 0;
}

int mount_write(const char* path, uint64_t* position, bool append, cloche_span data, size_t* done) {
  for (*done = 0; *done < data.size;) {
    const size_t step = transfer_size(data.size - *done);
    EXCHANGE call;
    TRY(begin(&call, "write", vfs_path(path), append ? 1 : 2));
    put_bytes_field(&call, "data", (cloche_span){data.data + *done, step});
    if (!append) {
      put_int_field(&call.request, "offset", (int64_t)*position);
    }
    TRY(finish(&call));
    *position = cloche_next(&call.answer.value).integer;
    *done += step;
  }
  return 0;
}

int mount_change(const char* path, const attribute_change* change) {
  EXCHANGE call;
  TRY(begin(&call, "change", vfs_path(path),
            change->set_permissions + change->set_accessed + change->set_modified));
  if (change->set_permissions) {
    put_int_field(&call.request, "mode", change->permissions);
  }
  if (change->set_accessed) {
    put_int_field(&call.request, "accessed", change->accessed);
  }
  if (change->set_modified) {
    put_int_field(&call.request, "modified", change->modified);
  }
  return finish(&call);
}

/// An operation with no answer, and with one number unless `key` is null.
static int perform(const char* operation, const char* path, const char* key, int64_t number) {
  EXCHANGE call;
  TRY(begin(&call, operation, vfs_path(path), key ? 1 : 0));
  if (key) {
    put_int_field(&call.request, key, number);
  }
  return finish(&call);
}

int mount_resize(const char* path, uint64_t size) {
  return perform("resize", path, "size", (int64_t)size);
}

int mount_create(const char* path, mode_t permissions, bool exclusive) {
  const int error = perform("create", path, "mode", permissions);
  return error == EEXIST && !exclusive ? 0 : error;
}

int mount_mkdir(const char* path, mode_t permissions) {
  return perform("mkdir", path, "mode", permissions);
}

int mount_unlink(const char* path) { return perform("unlink", path, NULL, 0); }

int mount_rmdir(const char* path) { return perform("rmdir", path, NULL, 0); }

int mount_symlink(const char* path, cloche_span target) {
  EXCHANGE call;
  TRY(begin(&call, "symlink", vfs_path(path), 1));
  put_bytes_field(&call, "target", target);
  return finish(&call);
}

static int perform_on_two(const char* operation, const char* from, const char* to) {
  if (holder_of(vfs_path(from)) != holder_of(vfs_path(to))) {
    return EXDEV;
  }
  EXCHANGE call;
  TRY(begin(&call, operation, vfs_path(from), 1));
  put_path_field(&call, "to", vfs_path(to));
  return finish(&call);
}

int mount_link(const char* from, const char* to) { return perform_on_two("link", from, to); }

int mount_rename(const char* from, const char* to) { return perform_on_two("rename", from, to); }
