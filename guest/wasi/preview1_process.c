// WASI's functions on clocks, entropy, sockets and the process.
#include "preview1.h"

// A script's arguments come with its `run` frame, and the environment with `configure`.
static int no_strings(size_t* count, size_t* bytes) {
  *count = *bytes = 0;
  return 0;
}

WASI(args_sizes_get)(size_t* count, size_t* bytes) { return no_strings(count, bytes); }

WASI(args_get)(char** pointers, const char* bytes) { return 0; }

WASI(environ_sizes_get)(size_t* count, size_t* bytes) { return no_strings(count, bytes); }

WASI(environ_get)(char** pointers, const char* bytes) { return 0; }

WASI(clock_res_get)(uint32_t clock, uint64_t* resolution) {
  *resolution = 1;
  return clock <= __WASI_CLOCKID_THREAD_CPUTIME_ID ? 0 : EINVAL;
}

WASI(clock_time_get)(uint32_t clock, uint64_t precision, int64_t* time) {
  static const uint8_t host_clocks[] = {[__WASI_CLOCKID_REALTIME] = CLOCHE_CLOCK_REALTIME,
                                        [__WASI_CLOCKID_MONOTONIC] = CLOCHE_CLOCK_MONOTONIC,
                                        [__WASI_CLOCKID_PROCESS_CPUTIME_ID] = CLOCHE_CLOCK_CPU,
                                        [__WASI_CLOCKID_THREAD_CPUTIME_ID] = CLOCHE_CLOCK_CPU};
  if (clock >= sizeof host_clocks) {
    return EINVAL;
  }
  *time = host_clock(host_clocks[clock]);
  return 0;
}

WASI(random_get)(void* into, size_t size) {
  host_entropy(into, size);
  return 0;
}

WASI(sched_yield)(void) {
  cloche_yield();
  return 0;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier): libc's name for it
_Noreturn void __imported_wasi_snapshot_preview1_proc_exit(int32_t code) { serve_exit(code); }

WASI(sock_accept)(int fd, uint32_t flags, const int* accepted) { return ENOTSUP; }

WASI(sock_recv)(int fd, const void* parts, size_t count, uint32_t flags, const size_t* done,
                const uint16_t* result_flags) {
  return ENOTSUP;
}

WASI(sock_send)(int fd, const void* parts, size_t count, uint32_t flags, const size_t* done) {
  return ENOTSUP;
}

WASI(sock_shutdown)(int fd, uint32_t how) { return ENOTSUP; }
