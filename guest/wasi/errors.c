#include <errno.h>

#include "layer.h"

#define NAMED(error) {error, #error}

static const struct {
  int error;
  const char* name;
} names[] = {
    NAMED(EACCES),
    NAMED(EAGAIN),
    NAMED(EBUSY),
    NAMED(ECANCELED),
    NAMED(EDQUOT),
    NAMED(EEXIST),
    NAMED(EFBIG),
    NAMED(EINTR),
    NAMED(EINVAL),
    NAMED(EISDIR),
    NAMED(ELOOP),
    NAMED(EMFILE),
    NAMED(EMLINK),
    NAMED(ENAMETOOLONG),
    NAMED(ENOENT),
    NAMED(ENOMEM),
    NAMED(ENOSPC),
    NAMED(ENOTDIR),
    NAMED(ENOTEMPTY),
    NAMED(ENOTSUP),
    NAMED(EPERM),
    NAMED(EROFS),
    NAMED(ETXTBSY),
    NAMED(EXDEV),
    // Not EINTR: a program would try again, and be refused again, without end.
    {ECANCELED, "Cancelled"},
    {ENOMEM, "MemoryError"},
};

const char* errno_name(int error) {
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    if (names[i].error == error) {
      return names[i].name;
    }
  }
  return "EIO";
}

int errno_of_failure(cloche_reader failure) {
  const cloche_span name = cloche_get(failure, "name").span;
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    if (cloche_span_is(name, names[i].name)) {
      return names[i].error;
    }
  }
  return EIO;
}

int errno_of_wake(cloche_wake wake) {
  if (wake == CLOCHE_INTERRUPTED) {
    return EINTR;
  }
  return wake == CLOCHE_DEADLOCK ? EDEADLK : 0;
}
