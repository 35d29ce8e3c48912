// What the modules `os` and `time` need from libc.
#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "port.h"

enum { MAX_ENTROPY_BYTES = 256, NANOSECONDS = 1000000000 };

static mp_obj_t checked(int status, mp_obj_t path) {
  if (status != 0) {
    raise_errno(path);
  }
  return mp_const_none;
}

#define DEFINE_PATH_FUNCTION(name, ...)                       \
  static mp_obj_t os_##name(mp_obj_t path) {                  \
    return checked(name(path_of(path), ##__VA_ARGS__), path); \
  }                                                           \
  static MP_DEFINE_CONST_FUN_OBJ_1(name##_obj, os_##name)

DEFINE_PATH_FUNCTION(chdir);
DEFINE_PATH_FUNCTION(mkdir, 0777);
DEFINE_PATH_FUNCTION(rmdir);
DEFINE_PATH_FUNCTION(unlink);

static mp_obj_t os_rename(mp_obj_t from, mp_obj_t to) {
  return checked(rename(path_of(from), path_of(to)), from);
}
static MP_DEFINE_CONST_FUN_OBJ_2(rename_obj, os_rename);

static mp_obj_t os_getcwd(void) {
  char path[MICROPY_ALLOC_PATH_MAX];
  checked(getcwd(path, sizeof path) == NULL, mp_const_none);
  return mp_obj_new_str_from_cstr(path);
}
static MP_DEFINE_CONST_FUN_OBJ_0(getcwd_obj, os_getcwd);

static mp_obj_t os_stat(mp_obj_t path) {
  struct stat status;
  checked(stat(path_of(path), &status), path);
  const long long fields[] = {status.st_mode,
                              (long long)status.st_ino,
                              (long long)status.st_dev,
                              (long long)status.st_nlink,
                              status.st_uid,
                              status.st_gid,
                              status.st_size,
                              status.st_atime,
                              status.st_mtime,
                              status.st_ctime};
  mp_obj_t items[MP_ARRAY_SIZE(fields)];
  for (size_t i = 0; i < MP_ARRAY_SIZE(fields); ++i) {
    items[i] = new_integer(fields[i]);
  }
  return mp_obj_new_tuple(MP_ARRAY_SIZE(items), items);
}
static MP_DEFINE_CONST_FUN_OBJ_1(stat_obj, os_stat);

typedef struct {
  nlr_jump_callback_node_t node;
  DIR* folder;
} listing;

static void close_listing(void* node) { closedir(((listing*)node)->folder); }

static mp_obj_t os_listdir(mp_obj_t path) {
  listing open = {.folder = opendir(path_of(path))};
  checked(open.folder == NULL, path);
  nlr_push_jump_callback(&open.node, close_listing);
  const mp_obj_t names = mp_obj_new_list(0, NULL);
  for (const struct dirent* entry; (entry = readdir(open.folder)) != NULL;) {
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) {
      mp_obj_list_append(names, mp_obj_new_str_from_cstr(entry->d_name));
    }
  }
  nlr_pop_jump_callback(true);
  return names;
}
static MP_DEFINE_CONST_FUN_OBJ_1(listdir_obj, os_listdir);

static mp_obj_t os_write(mp_obj_t fd, mp_obj_t data) {
  mp_buffer_info_t bytes;
  mp_get_buffer_raise(data, &bytes, MP_BUFFER_READ);
  const ssize_t count = write(mp_obj_get_int(fd), bytes.buf, bytes.len);
  checked(count < 0, mp_const_none);
  return mp_obj_new_int(count);
}
static MP_DEFINE_CONST_FUN_OBJ_2(write_obj, os_write);

static mp_obj_t os_urandom(mp_obj_t count) {
  const mp_int_t size = mp_obj_get_int(count);
  if (size < 0) {
    mp_raise_ValueError(MP_ERROR_TEXT("negative argument not allowed"));
  }
  vstr_t bytes;
  vstr_init_len(&bytes, size);
  for (mp_int_t at = 0; at < size; at += MAX_ENTROPY_BYTES) {
    checked(getentropy(bytes.buf + at, MIN(size - at, MAX_ENTROPY_BYTES)), mp_const_none);
  }
  return mp_obj_new_bytes_from_vstr(&bytes);
}
static MP_DEFINE_CONST_FUN_OBJ_1(urandom_obj, os_urandom);

static int64_t read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

int64_t monotonic_ns(void) { return read_clock(CLOCK_MONOTONIC); }

static mp_obj_t time_ns(void) { return new_integer(read_clock(CLOCK_REALTIME)); }
static MP_DEFINE_CONST_FUN_OBJ_0(time_ns_obj, time_ns);

static mp_obj_t time_monotonic_ns(void) { return new_integer(monotonic_ns()); }
static MP_DEFINE_CONST_FUN_OBJ_0(monotonic_ns_obj, time_monotonic_ns);

static mp_obj_t time_format(mp_obj_t pattern, mp_obj_t seconds) {
  const time_t time = (time_t)mp_obj_get_float(seconds);
  struct tm parts;
  checked(gmtime_r(&time, &parts) == NULL, mp_const_none);
  char text[1024];
  return mp_obj_new_str(text, strftime(text, sizeof text, mp_obj_str_get_str(pattern), &parts));
}
static MP_DEFINE_CONST_FUN_OBJ_2(format_time_obj, time_format);

void add_os_functions(mp_obj_t module) {
  add_function(module, "chdir", &chdir_obj);
  add_function(module, "format_time", &format_time_obj);
  add_function(module, "getcwd", &getcwd_obj);
  add_function(module, "listdir", &listdir_obj);
  add_function(module, "mkdir", &mkdir_obj);
  add_function(module, "monotonic_ns", &monotonic_ns_obj);
  add_function(module, "rename", &rename_obj);
  add_function(module, "rmdir", &rmdir_obj);
  add_function(module, "stat", &stat_obj);
  add_function(module, "time_ns", &time_ns_obj);
  add_function(module, "unlink", &unlink_obj);
  add_function(module, "urandom", &urandom_obj);
  add_function(module, "write", &write_obj);
}
