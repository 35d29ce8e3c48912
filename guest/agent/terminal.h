// A command's terminal.
//
// gVisor of 2022 passes Ctrl-C and its like on to a terminal's reader as ordinary input. There,
// what is typed goes through a process that turns them into signals. The agent cannot do that
// itself: only a member of a terminal's session can learn which job is in the foreground.
#pragma once

#include "base/fd.h"

namespace cloche::agent {

struct Terminal {
  static Expected<Terminal> open();

  Fd master;
  Fd slave;
};

/// Whether the kernel sends those signals. The first call tries it, on a terminal of its own.
Expected<bool> kernel_signals_keys();

/// For the leader of the session that has the terminal `master`. The new process is no child of
/// the caller's. It copies `input` to the terminal, until that or the pipe `lifeline` ends. On
/// failure this returns false and sets errno.
bool start_key_relay(int master, int input, int lifeline);

}  // namespace cloche::agent
