// wasi-libc calls WASI through functions that it declares as imports. Defining them here turns each
// into a plain call, so the module imports no WASI.
#pragma once

#include <errno.h>
#include <stdint.h>
#include <sys/stat.h>
#include <wasi/api.h>

#include "layer.h"

/// Starts the definition of one. It returns 0 or an errno, whose numbers libc and WASI share.
#define WASI(name) int32_t __imported_wasi_snapshot_preview1_##name

static inline int64_t nanoseconds_of(struct timespec time) {
  return (time.tv_sec * NANOSECONDS_PER_SECOND) + time.tv_nsec;
}
