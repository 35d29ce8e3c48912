#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <vector>

#include "base/errors.h"
#include "base/fd.h"

namespace cloche {

/// As SIGHUP is under `nohup`. A program should then leave it so.
inline bool is_ignored(int signal) {
  struct sigaction action{};
  return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

/// Blocks `signals` in this thread, and returns a descriptor that does not block, from which they
/// are read as `signalfd_siginfo`. Even one that is ignored arrives there.
inline Expected<Fd> watch_signals(const std::vector<int>& signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    sigaddset(&set, signal);
  }
  ::sigprocmask(SIG_BLOCK, &set, nullptr);
  Fd fd(::signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) {
    return errno_error("cannot watch for signals");
  }
  return fd;
}

}  // namespace cloche
