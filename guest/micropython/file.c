// File objects. Reads are buffered. Writes are not, because a file that the user leaves open is
// closed only when the collector finds it.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "port.h"
#include "py/builtin.h"
#include "py/gc.h"
#include "py/stream.h"

enum { READ_AHEAD_BYTES = 16 << 10 };

typedef struct _mp_dummy_t {  // The name under which `sys` declares the standard streams.
  mp_obj_base_t base;
  int fd;
  mp_obj_t name;
  /// Whether "\r\n" and "\r" are read as "\n".
  bool translates;
  bool after_return;
  /// From `malloc`, because the collector does not see the standard streams.
  char* ahead;
  size_t position;
  size_t end;
} file;

static const mp_obj_type_t text_type;
static const mp_obj_type_t binary_type;

file mp_sys_stdin_obj = {{&text_type}, STDIN_FILENO, MP_ROM_NONE, .translates = true};
file mp_sys_stdout_obj = {{&text_type}, STDOUT_FILENO, MP_ROM_NONE};
file mp_sys_stderr_obj = {{&text_type}, STDERR_FILENO, MP_ROM_NONE};
static file standard_buffers[] = {{{&binary_type}, STDIN_FILENO, MP_ROM_NONE},
                                  {{&binary_type}, STDOUT_FILENO, MP_ROM_NONE},
                                  {{&binary_type}, STDERR_FILENO, MP_ROM_NONE}};

const char* path_of(mp_obj_t text) {
  size_t size = 0;
  const char* path = mp_obj_str_get_data(text, &size);
  if (strlen(path) != size) {
    mp_raise_ValueError(MP_ERROR_TEXT("embedded null byte"));
  }
  return path;
}

static void forget_ahead(file* self) {
  self->position = self->end = 0;
  self->after_return = false;
}

void reset_stdin(void) {
  forget_ahead(&mp_sys_stdin_obj);
  forget_ahead(&standard_buffers[STDIN_FILENO]);
}

static file* open_file_of(mp_obj_t object) {
  file* self = MP_OBJ_TO_PTR(object);
  if (self->fd < 0) {
    mp_raise_ValueError(MP_ERROR_TEXT("I/O operation on closed file"));
  }
  return self;
}

/// False at the end of the file.
static bool read_ahead(file* self) {
  if (self->ahead == NULL && (self->ahead = malloc(READ_AHEAD_BYTES)) == NULL) {
    m_malloc_fail(READ_AHEAD_BYTES);
  }
  const ssize_t count = read(self->fd, self->ahead, READ_AHEAD_BYTES);
  if (count < 0) {
    raise_errno(self->name);
  }
  self->position = 0;
  self->end = count;
  return count > 0;
}

/// Moves the descriptor back to where the user has read.
static void unread(file* self) {
  if (self->after_return && self->position < self->end && self->ahead[self->position] == '\n') {
    ++self->position;
  }
  if (self->position < self->end) {
    lseek(self->fd, -(off_t)(self->end - self->position), SEEK_CUR);
  }
  forget_ahead(self);
}

static mp_uint_t file_read(mp_obj_t object, void* buffer, mp_uint_t size, int* error) {
  file* self = open_file_of(object);
  char* out = buffer;
  mp_uint_t count = 0;
  while (count < size && (self->position < self->end || (count == 0 && read_ahead(self)))) {
    const char next = self->ahead[self->position++];
    const bool ends_pair = self->after_return && next == '\n';
    self->after_return = self->translates && next == '\r';
    if (!ends_pair) {
      out[count++] = self->after_return ? '\n' : next;
    }
  }
  return count;
}

static mp_uint_t file_write(mp_obj_t object, const void* buffer, mp_uint_t size, int* error) {
  file* self = open_file_of(object);
  unread(self);
  const ssize_t count = write(self->fd, buffer, size);
  if (count < 0) {
    raise_errno(self->name);
  }
  return count;
}

static void close_file(file* self) {
  if (self->fd > STDERR_FILENO) {
    close(self->fd);
    self->fd = -1;
  }
  free(self->ahead);
  self->ahead = NULL;
  forget_ahead(self);
}

static mp_uint_t file_control(mp_obj_t object, mp_uint_t request, uintptr_t argument, int* error) {
  if (request == MP_STREAM_CLOSE) {
    close_file(MP_OBJ_TO_PTR(object));
    return 0;
  }
  file* self = open_file_of(object);
  if (request == MP_STREAM_SEEK) {
    struct mp_stream_seek_t* seek = (struct mp_stream_seek_t*)argument;
    unread(self);
    if ((seek->offset = lseek(self->fd, seek->offset, seek->whence)) < 0) {
      raise_errno(self->name);
    }
  } else if (request != MP_STREAM_FLUSH) {
    *error = EINVAL;
    return MP_STREAM_ERROR;
  }
  return 0;
}

static mp_obj_t file_fileno(mp_obj_t object) { return mp_obj_new_int(open_file_of(object)->fd); }
static MP_DEFINE_CONST_FUN_OBJ_1(fileno_obj, file_fileno);

static mp_obj_t file_writelines(mp_obj_t object, mp_obj_t lines) {
  const mp_obj_t iterator = mp_getiter(lines, NULL);
  for (mp_obj_t line; (line = mp_iternext(iterator)) != MP_OBJ_STOP_ITERATION;) {
    mp_call_function_2(MP_OBJ_FROM_PTR(&mp_stream_write_obj), object, line);
  }
  return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_2(writelines_obj, file_writelines);

static void file_attribute(mp_obj_t object, qstr name, mp_obj_t* slots) {
  const file* self = MP_OBJ_TO_PTR(object);
  if (slots[0] != MP_OBJ_NULL) {
    return;
  }
  if (name == MP_QSTR_name) {
    slots[0] = self->name;
  } else if (name == MP_QSTR_closed) {
    slots[0] = mp_obj_new_bool(self->fd < 0);
  } else if (name == MP_QSTR_buffer && self->fd <= STDERR_FILENO) {
    slots[0] = MP_OBJ_FROM_PTR(&standard_buffers[open_file_of(object)->fd]);
  } else {
    slots[1] = MP_OBJ_SENTINEL;  // Go on to the methods.
  }
}

static const mp_rom_map_elem_t method_table[] = {
    {MP_ROM_QSTR(MP_QSTR___del__), MP_ROM_PTR(&mp_stream_close_obj)},
    {MP_ROM_QSTR(MP_QSTR___enter__), MP_ROM_PTR(&mp_identity_obj)},
    {MP_ROM_QSTR(MP_QSTR___exit__), MP_ROM_PTR(&mp_stream___exit___obj)},
    {MP_ROM_QSTR(MP_QSTR_close), MP_ROM_PTR(&mp_stream_close_obj)},
    {MP_ROM_QSTR(MP_QSTR_fileno), MP_ROM_PTR(&fileno_obj)},
    {MP_ROM_QSTR(MP_QSTR_flush), MP_ROM_PTR(&mp_stream_flush_obj)},
    {MP_ROM_QSTR(MP_QSTR_read), MP_ROM_PTR(&mp_stream_read_obj)},
    {MP_ROM_QSTR(MP_QSTR_readinto), MP_ROM_PTR(&mp_stream_readinto_obj)},
    {MP_ROM_QSTR(MP_QSTR_readline), MP_ROM_PTR(&mp_stream_unbuffered_readline_obj)},
    {MP_ROM_QSTR(MP_QSTR_readlines), MP_ROM_PTR(&mp_stream_unbuffered_readlines_obj)},
    {MP_ROM_QSTR(MP_QSTR_seek), MP_ROM_PTR(&mp_stream_seek_obj)},
    {MP_ROM_QSTR(MP_QSTR_tell), MP_ROM_PTR(&mp_stream_tell_obj)},
    {MP_ROM_QSTR(MP_QSTR_write), MP_ROM_PTR(&mp_stream_write_obj)},
    {MP_ROM_QSTR(MP_QSTR_writelines), MP_ROM_PTR(&writelines_obj)},
};
static MP_DEFINE_CONST_DICT(methods, method_table);

static const mp_stream_p_t text_stream = {file_read, file_write, file_control, .is_text = true};
static const mp_stream_p_t binary_stream = {file_read, file_write, file_control, .is_text = false};

static MP_DEFINE_CONST_OBJ_TYPE(text_type, MP_QSTR_TextIOWrapper, MP_TYPE_FLAG_ITER_IS_STREAM,
                                protocol, &text_stream, attr, file_attribute, locals_dict,
                                &methods);
static MP_DEFINE_CONST_OBJ_TYPE(binary_type, MP_QSTR_BufferedIO, MP_TYPE_FLAG_ITER_IS_STREAM,
                                protocol, &binary_stream, attr, file_attribute, locals_dict,
                                &methods);

static int open_flags(const char* mode) {
  const int writing = strchr(mode, '+') != NULL ? O_RDWR : O_WRONLY;
  const char* kind = strpbrk(mode, "rwax");
  if (kind == NULL || strpbrk(kind + 1, "rwax") != NULL || mode[strspn(mode, "rwaxbt+")] != '\0') {
    mp_raise_msg_varg(&mp_type_ValueError, MP_ERROR_TEXT("invalid mode: '%s'"), mode);
  }
  if (*kind == 'r') {
    return writing == O_RDWR ? O_RDWR : O_RDONLY;
  }
  return writing | O_CREAT | (*kind == 'w' ? O_TRUNC : *kind == 'a' ? O_APPEND : O_EXCL);
}

static file* open_path(mp_obj_t path, const char* mode) {
  const int flags = open_flags(mode);
  const mp_obj_type_t* type = strchr(mode, 'b') != NULL ? &binary_type : &text_type;
  file* self = mp_obj_malloc_with_finaliser(file, type);
  *self = (file){{type}, -1, path};
  self->fd = open(path_of(path), flags, 0666);
  if (self->fd < 0 && (errno == EMFILE || errno == ENFILE)) {
    gc_collect();  // It closes the files that nothing refers to.
    self->fd = open(path_of(path), flags, 0666);
  }
  if (self->fd < 0) {
    raise_errno(path);
  }
  return self;
}

mp_obj_t read_whole_file(mp_obj_t path) {
  file* self = open_path(path, "rb");
  const mp_obj_t bytes =
      mp_call_function_1(MP_OBJ_FROM_PTR(&mp_stream_read_obj), MP_OBJ_FROM_PTR(self));
  close_file(self);
  return bytes;
}

static mp_obj_t native_open(mp_obj_t path, mp_obj_t mode, mp_obj_t translates) {
  file* self = open_path(path, mp_obj_str_get_str(mode));
  self->translates = self->base.type == &text_type && mp_obj_is_true(translates);
  return MP_OBJ_FROM_PTR(self);
}
static MP_DEFINE_CONST_FUN_OBJ_3(native_open_obj, native_open);

mp_obj_t mp_builtin_open(size_t count, const mp_obj_t* arguments, mp_map_t* keywords) {
  // The interpreter keeps a call's keywords just after its other arguments.
  return call_driver("open_file", count, keywords->used, arguments);
}
MP_DEFINE_CONST_FUN_OBJ_KW(mp_builtin_open_obj, 0, mp_builtin_open);

void add_file_functions(mp_obj_t module) { add_function(module, "open_file", &native_open_obj); }
