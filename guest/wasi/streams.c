// Devices, the standard streams and pipes.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "handles.h"
#include "layer.h"

enum { PIPE_BYTES = 64 * 1024, ATOMIC_PIPE_WRITE = 4096, LARGEST_STDIN_READ = 1 << 20 };

/// The unread bytes are those from `start` to `end`.
typedef struct pipe_buffer {
  size_t start;
  size_t end;
  bool reader_closed;
  bool writer_closed;
  char bytes[PIPE_BYTES];
} pipe_buffer;

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

int pipe_open(int fds[2]) {
  pipe_buffer* buffer = malloc(sizeof *buffer);
  inode* node = buffer ? inode_make(INODE_PIPE, 0600) : NULL;
  if (!node) {
    free(buffer);
    return ENOMEM;
  }
  memset(buffer, 0, offsetof(pipe_buffer, bytes));
  node->pipe = buffer;
  int error = handle_open(node, NULL, S_IFIFO, O_RDONLY, &fds[0]);
  if (error) {
    inode_collect(node);
    return error;
  }
  error = handle_open(node, NULL, S_IFIFO, O_WRONLY, &fds[1]);
  if (error) {
    handle_close(fds[0]);
  }
  return error;
}

void pipe_close(const handle* end) {
  pipe_buffer* pipe = end->node->pipe;
  *(end->flags & O_RDONLY ? &pipe->reader_closed : &pipe->writer_closed) = true;
}

readiness stream_poll(const handle* open, bool writing) {
  if (!open->node || open->node->kind != INODE_PIPE) {
    return (readiness){.ready = true};
  }
  const pipe_buffer* pipe = open->node->pipe;
  const size_t unread = pipe->end - pipe->start;
  const size_t bytes = writing ? PIPE_BYTES - unread : unread;
  const bool hung_up = writing ? pipe->reader_closed : pipe->writer_closed;
  return (readiness){hung_up || bytes >= (writing ? ATOMIC_PIPE_WRITE : 1), hung_up, bytes};
}

static bool pipe_is_ready(void* end) {
  const handle* open = end;
  return stream_poll(open, open->flags & O_WRONLY).ready;
}

static int await_pipe(handle* end) {
  if (end->flags & O_NONBLOCK) {
    return pipe_is_ready(end) ? 0 : EAGAIN;
  }
  return errno_of_wake(cloche_wait(pipe_is_ready, end, CLOCHE_NO_DEADLINE));
}

static int read_pipe(handle* end, char* into, size_t size, size_t* done) {
  TRY(await_pipe(end));
  pipe_buffer* pipe = end->node->pipe;
  *done = smaller(size, pipe->end - pipe->start);
  memcpy(into, pipe->bytes + pipe->start, *done);
  pipe->start += *done;
  return 0;
}

static int write_pipe(handle* end, cloche_span data, size_t* done) {
  pipe_buffer* pipe = end->node->pipe;
  while (*done < data.size) {
    TRY(await_pipe(end));
    if (pipe->reader_closed) {
      return EPIPE;
    }
    const size_t unread = pipe->end - pipe->start;
    const size_t step = smaller(data.size - *done, PIPE_BYTES - unread);
    if (pipe->end + step > PIPE_BYTES) {
      memmove(pipe->bytes, pipe->bytes + pipe->start, unread);
      pipe->start = 0;
      pipe->end = unread;
    }
    memcpy(pipe->bytes + pipe->end, data.data + *done, step);
    pipe->end += step;
    *done += step;
  }
  return 0;
}

static int read_stdin(char* into, size_t size, size_t* done) {
  if (!serve_has_stdin()) {
    return 0;
  }
  char small[32];
  cloche_writer request = CLOCHE_WRITER_IN(small);
  size = smaller(size, smaller(LARGEST_STDIN_READ, cloche_session_limits.max_message / 2));
  cloche_put_list(&request, 2);
  put_int_field(&request, "stdin", size);
  cloche_answer answer;
  if (!cloche_call(&request, &answer)) {
    return EINTR;
  }
  const int error = answer.ok ? 0 : errno_of_failure(answer.value);
  const cloche_span bytes = cloche_next(&answer.value).span;
  *done = smaller(bytes.size, size);
  memcpy(into, bytes.data, *done);
  free(answer.storage);
  return error;
}

int stream_read(handle* open, char* into, size_t size, size_t* done) {
  switch (open->node->kind) {
    case INODE_PIPE:
      return read_pipe(open, into, size, done);
    case INODE_STDIN:
      return read_stdin(into, size, done);
    case INODE_ZERO:
      memset(into, 0, size);
      *done = size;
      return 0;
    case INODE_RANDOM:
      host_entropy(into, size);
      *done = size;
      return 0;
    default:
      return 0;
  }
}

int stream_write(handle* open, cloche_span data, size_t* done) {
  const inode_kind kind = open->node->kind;
  if (kind == INODE_PIPE) {
    return write_pipe(open, data, done);
  }
  if (kind == INODE_STDOUT || kind == INODE_STDERR) {
    for (size_t sent = 0; sent < data.size; sent += CLOCHE_MAX_OUTPUT_FRAME) {
      host_send(kind == INODE_STDOUT ? CLOCHE_FRAME_STDOUT : CLOCHE_FRAME_STDERR, 0,
                data.data + sent, smaller(data.size - sent, CLOCHE_MAX_OUTPUT_FRAME));
    }
  }
  *done = data.size;
  return 0;
}
