// Takes the host's frames, and hands each to the part that it is for.
#include <stdlib.h>
#include <string.h>

#include "changes.h"
#include "inode.h"
#include "layer.h"
#include "mounts.h"

/// A frame or result up to this size stays on the stack, whose pages every call touches anyway.
enum { SMALL_FRAME = 512 };
enum { LARGE_FRAME = 256 << 10 };

cloche_limits cloche_session_limits = {.max_message = UINT32_MAX, .max_text = UINT32_MAX};

static struct {
  uint32_t id;
  bool has_stdin;
} current_run;

bool serve_has_stdin(void) { return current_run.has_stdin; }

bool cloche_fits(const cloche_writer* payload) {
  return !payload->failed && payload->size <= cloche_session_limits.max_message &&
         payload->values <= cloche_session_limits.max_message / CLOCHE_BYTES_PER_VALUE;
}

void cloche_display(const cloche_writer* bundle) {
  host_send(CLOCHE_FRAME_DISPLAY, 0, bundle->data, bundle->size);
}

void put_int_field(cloche_writer* map, const char* key, int64_t value) {
  cloche_put_string(map, key);
  cloche_put_int(map, value);
}

void put_string_field(cloche_writer* map, const char* key, const char* value) {
  cloche_put_string(map, key);
  cloche_put_string(map, value);
}

static void put_error(cloche_writer* writer, const char* name, const char* message) {
  cloche_put_map(writer, 2);
  put_string_field(writer, "name", name);
  put_string_field(writer, "message", message);
}

void put_failure(cloche_writer* answer, const char* name, const char* message) {
  cloche_put_list(answer, 2);
  cloche_put_bool(answer, false);
  put_error(answer, name, message);
}

/// Writes the result of a run or request whose frame or result there was no room for.
static void put_no_room(cloche_writer* result, uint32_t type, bool too_large) {
  const char* message = too_large ? "the result is larger than one message may be (max_message)"
                                  : "the sandbox has no memory left for this call";
  if (type == CLOCHE_FRAME_REQUEST) {
    put_failure(result, too_large ? "EFBIG" : "ENOMEM", message);
    return;
  }
  cloche_put_map(result, 2);
  put_string_field(result, "status", too_large ? "error" : "out_of_memory");
  cloche_put_string(result, "error");
  put_error(result, too_large ? "TooLarge" : "MemoryError", message);
}

void serve_exit(int32_t code) {
  char small[SMALL_FRAME];
  cloche_writer result = CLOCHE_WRITER_IN(small);
  cloche_put_map(&result, 3);
  put_string_field(&result, "status", (uint8_t)code == 0 ? "ok" : "error");
  put_int_field(&result, "exit_code", (uint8_t)code);
  cloche_put_string(&result, "ended");
  cloche_put_bool(&result, true);
  changes_report(&result);
  host_send(CLOCHE_FRAME_RESULT, current_run.id, result.data, result.size);
  __builtin_trap();
}

static char* copy_span(cloche_span span) { return strndup(span.data, span.size); }

/// Replaces the variables of the last `configure`, and leaves those that the program has set.
static void apply_environment(cloche_reader variables) {
  static cloche_writer names;
  if (names.values > 0) {
    cloche_reader old = {names.data};
    for (size_t i = 0; !names.failed && i < names.values; ++i) {
      unsetenv(cloche_next(&old).span.data);
    }
    cloche_writer_free(&names);
  }
  for (uint32_t left = cloche_next(&variables).count; left > 0; --left) {
    char* name = copy_span(cloche_next(&variables).span);
    char* value = copy_span(cloche_next(&variables).span);
    if (name && value && setenv(name, value, 1) == 0) {
      cloche_put_bytes(&names, name, strlen(name) + 1);
    }
    free(name);
    free(value);
  }
}

static uint64_t limit_in(cloche_reader settings, const char* key) {
  const cloche_item limit = cloche_get(settings, key);
  return limit.kind == CLOCHE_VALUE_INT ? (uint64_t)limit.integer : UINT32_MAX;
}

static void configure(cloche_reader settings) {
  cloche_session_limits.max_message = limit_in(settings, "max_message");
  cloche_session_limits.max_text = limit_in(settings, "max_text");
  inode_disk.limit = limit_in(settings, "disk");
  apply_environment(cloche_field(settings, "env"));
  mounts_configure(cloche_field(settings, "mounts"));
  interpreter_configure(settings);
}

static void run(uint32_t id, cloche_reader request, cloche_writer* result) {
  current_run.id = id;
  current_run.has_stdin = cloche_get(request, "stdin").kind == CLOCHE_VALUE_TRUE;
  changes_set_recording(true);
  interpreter_run(request, result);
  calls_abandon();
  current_run.has_stdin = false;
}

static void answer_request(cloche_reader request, bool in_run, cloche_writer* answer) {
  cloche_next(&request);
  const cloche_span operation = cloche_next(&request).span;
  if (!cloche_span_is(operation, "complete")) {
    const bool was_recording = changes_set_recording(false);
    request_answer(operation, request, answer);
    changes_set_recording(was_recording);
  } else if (in_run) {
    put_failure(answer, "EBUSY", "the interpreter is in the middle of a call");
  } else {
    cloche_put_list(answer, 2);
    cloche_put_bool(answer, true);
    interpreter_complete(request, answer);
  }
}

/// Freed memory is in every checkpoint and snapshot, unless it is zero.
static void clear_if_large(char* frame, size_t size) {
  if (frame && size >= LARGE_FRAME) {
    explicit_bzero(frame, size);
  }
}

/// Answers a `run` or a `request`. `payload` is null if it did not fit in memory.
static void answer(const struct cloche_frame_header* header, const char* payload, bool in_run) {
  char small[SMALL_FRAME];
  cloche_writer result = CLOCHE_WRITER_IN(small);
  if (!payload) {
    result.failed = true;
  } else if (header->type == CLOCHE_FRAME_RUN) {
    run(header->id, (cloche_reader){payload}, &result);
  } else {
    answer_request((cloche_reader){payload}, in_run, &result);
  }
  if (!cloche_fits(&result)) {
    const bool too_large = !result.failed;
    cloche_writer_free(&result);
    result = (cloche_writer)CLOCHE_WRITER_IN(small);
    put_no_room(&result, header->type, too_large);
  }
  if (header->type == CLOCHE_FRAME_RUN) {
    changes_report(&result);
    cloche_interrupt_pending = 0;
  }
  host_send(CLOCHE_FRAME_RESULT, header->id, result.data, result.size);
  clear_if_large(result.data, result.size);
  cloche_writer_free(&result);
}

__attribute__((weak)) void interpreter_prepare(cloche_reader request) {}

static void serve_with_payload(const struct cloche_frame_header* header, bool in_run) {
  char small[SMALL_FRAME];
  char* payload = header->length <= sizeof small ? small : malloc(header->length);
  host_receive(payload, payload ? header->length : 0);
  if (header->type == CLOCHE_FRAME_PREPARE) {
    if (payload) {
      interpreter_prepare((cloche_reader){payload});
    }
  } else if (header->type != CLOCHE_FRAME_CONFIGURE) {
    answer(header, payload, in_run);
  } else if (payload) {
    configure((cloche_reader){payload});
  } else {
    // There is no answer to fail with, and the old limits must not stay in force unnoticed.
    abort();
  }
  if (payload != small) {
    clear_if_large(payload, header->length);
    free(payload);
  }
}

static void serve(int64_t timeout_ns, bool in_run) {
  struct cloche_frame_header header;
  if (host_wait(timeout_ns, &header) != CLOCHE_WAIT_FRAME) {
    return;
  }
  if (header.type == CLOCHE_FRAME_REPLY) {
    calls_receive(&header);
  } else if (header.type == CLOCHE_FRAME_REQUEST ||
             (!in_run &&
              (header.type == CLOCHE_FRAME_RUN || header.type == CLOCHE_FRAME_CONFIGURE ||
               header.type == CLOCHE_FRAME_PREPARE))) {
    serve_with_payload(&header, in_run);
  } else if (header.type == CLOCHE_FRAME_BOOT) {
    boot_serve(&header);
  } else {
    host_receive(NULL, 0);
    if (header.type == CLOCHE_FRAME_RESEED) {
      interpreter_reseed();
    }
  }
}

void serve_while_waiting(int64_t timeout_ns) { serve(timeout_ns, true); }

__attribute__((export_name("cloche_serve"))) void cloche_serve(void) {
  serve(CLOCHE_NO_DEADLINE, false);
}
