// A child whose status matters. Cloche is also a library, and the program around it may ignore
// SIGCHLD or reap every child, either of which takes the status before `Process::wait` can.
#pragma once

#include "base/fd.h"
#include "base/process.h"

namespace cloche {

/// What a wait gives in place of a status that is lost. It is neither an exit nor a signal.
inline constexpr int kLostStatus = -1;

/// Owns a child that is run to its end: it is killed and reaped when this goes. Unless SIGCHLD has
/// its default handling, the child's parent is cloche-wait, which reports on a socket.
class AwaitedProcess {
 public:
  static Expected<AwaitedProcess> start(Command command);

  /// Waits for the end, and returns the status as `waitpid` gives it.
  int wait();

 private:
  AwaitedProcess(Process process, Fd reports)
      : process_(std::move(process)), reports_(std::move(reports)) {}

  Process process_;
  Fd reports_;
};

}  // namespace cloche
