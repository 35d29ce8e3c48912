// Init has every program preload this, which makes up for three faults of gVisor's.
//
// - Before November 2023 it refuses AT_NO_AUTOMOUNT, which GNU's ls, stat and others always pass.
// - Those versions fail to save a TCP socket that is in an epoll set, and cannot be asked which
//   are. So this marks them for obstacles.cc with O_APPEND, which means nothing to a socket.
// - A restore may revive a deleted entry of an epoll set, which then reports a hang-up for ever.
//   libuv takes that for the end of each later socket that has the same number.
#include <asm/socket.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/in.h>
#include <sys/syscall.h>

#pragma GCC visibility push(default)
extern "C" {

// It comes from whichever C library the program has.
long syscall(long number, ...);
// Null unless the program has libuv, as Node does.
[[gnu::weak]] int uv_run(void* loop, int mode);

int statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return static_cast<int>(syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status));
}

int fstatat(int folder, const char* path, void* status, int flags) {
  return static_cast<int>(syscall(SYS_newfstatat, folder, path, status, flags & ~AT_NO_AUTOMOUNT));
}

int fstatat64(int folder, const char* path, void* status, int flags) {
  return fstatat(folder, path, status, flags);
}

static void mark_if_tcp(int fd, bool watched) {
  int protocol = 0;
  unsigned size = sizeof protocol;
  if (syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) == 0 &&
      protocol == IPPROTO_TCP) {
    const long flags = syscall(SYS_fcntl, fd, F_GETFL);
    syscall(SYS_fcntl, fd, F_SETFL, watched ? flags | O_APPEND : flags & ~O_APPEND);
  }
}

int epoll_ctl(int set, int operation, int fd, void* event) {
  // In this order the mark is there whenever the process is stopped with the socket in the set.
  if (operation == EPOLL_CTL_ADD) {
    mark_if_tcp(fd, true);
  }
  // libuv ignores the descriptor -1. To other programs it might be a pointer.
  if (operation == EPOLL_CTL_DEL && uv_run != nullptr) {
    const epoll_event harmless{EPOLLONESHOT, ~0ULL};
    syscall(SYS_epoll_ctl, set, EPOLL_CTL_MOD, fd, &harmless);
  }
  const long outcome = syscall(SYS_epoll_ctl, set, operation, fd, event);
  if (operation == EPOLL_CTL_DEL && outcome == 0) {
    mark_if_tcp(fd, false);
  }
  return static_cast<int>(outcome);
}
}
#pragma GCC visibility pop
