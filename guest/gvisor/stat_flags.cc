// gVisor before November 2023 refuses AT_NO_AUTOMOUNT, which GNU's ls, stat and others always pass.
// Under such a kernel init has every program preload this, which leaves the flag out.
#include <linux/fcntl.h>
#include <sys/syscall.h>

#pragma GCC visibility push(default)
extern "C" {

// It comes from whichever C library the program has.
long syscall(long number, ...);

int statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return static_cast<int>(syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status));
}

int fstatat(int folder, const char* path, void* status, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT));
}

int fstatat64(int folder, const char* path, void* status, int flags) {
  return fstatat(folder, path, status, flags);
}
}
#pragma GCC visibility pop
