// Under a gVisor from before November 2023, init has every program preload this.
//
// Such a kernel refuses AT_NO_AUTOMOUNT, which GNU's ls, stat and others always pass, so this
// leaves the flag out. It also fails to save a TCP socket that is in an epoll set, and has no way
// to ask which are. So this marks them for obstacles.cc with O_APPEND, which means nothing to a
// socket.
#include <asm/socket.h>
#include <linux/eventpoll.h>
#include <linux/fcntl.h>
#include <linux/in.h>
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
  const long outcome = syscall(SYS_epoll_ctl, set, operation, fd, event);
  if (operation == EPOLL_CTL_DEL && outcome == 0) {
    mark_if_tcp(fd, false);
  }
  return static_cast<int>(outcome);
}
}
#pragma GCC visibility pop
