// Replaces libc's sleep, which reports an interrupt as ENOTSUP, and its CPU clocks, which count
// wall time.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
#define _WASI_EMULATED_PROCESS_CLOCKS
#include <sys/resource.h>
#include <sys/times.h>
#include <time.h>
#include <unistd.h>

#include "inode.h"
#include "preview1.h"

int clock_nanosleep(clockid_t clock, int flags, const struct timespec* time,
                    struct timespec* remaining) {
  if (time->tv_sec < 0 || time->tv_nsec < 0 || time->tv_nsec >= NANOSECONDS_PER_SECOND) {
    return EINVAL;
  }
  const bool absolute = flags & TIMER_ABSTIME;
  const bool too_far = time->tv_sec >= INT64_MAX / NANOSECONDS_PER_SECOND;
  const int64_t deadline =
      deadline_for(clock == CLOCK_REALTIME ? CLOCHE_CLOCK_REALTIME : CLOCHE_CLOCK_MONOTONIC,
                   too_far ? INT64_MAX : nanoseconds_of(*time), absolute);
  const int error = errno_of_wake(cloche_wait(NULL, NULL, deadline));
  if (error && remaining && !absolute) {
    const int64_t left = deadline - host_clock(CLOCHE_CLOCK_MONOTONIC);
    *remaining = timespec_of(left > 0 ? left : 0);
  }
  return error;
}

__attribute__((weak, alias("clock_nanosleep"))) int __clock_nanosleep(clockid_t, int,
                                                                      const struct timespec*,
                                                                      struct timespec*);

// wasi-libc's CLOCKS_PER_SEC is a billion.
clock_t clock(void) { return host_clock(CLOCHE_CLOCK_CPU); }

clock_t times(struct tms* usage) {
  const int64_t tick = NANOSECONDS_PER_SECOND / sysconf(_SC_CLK_TCK);
  *usage = (struct tms){.tms_utime = clock() / tick};
  return host_clock(CLOCHE_CLOCK_MONOTONIC) / tick;
}

int getrusage(int who, struct rusage* usage) {
  const struct timespec used = timespec_of(who == RUSAGE_SELF ? clock() : 0);
  *usage = (struct rusage){.ru_utime = {used.tv_sec, used.tv_nsec / 1000}};
  return 0;
}

// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
