// POSIX functions that the layer provides, and that wasi-libc's headers leave out.
#pragma once

#include <sys/types.h>

int dup(int fd);
int dup2(int fd, int copy);
int pipe(int fds[2]);
int fchdir(int fd);
mode_t umask(mode_t mask);
