#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "cloche/error.h"

namespace cloche {

struct Command {
  /// The first is the program: a path, or a name on PATH.
  std::vector<std::string> arguments = {};
  /// "NAME=value". Nothing is inherited.
  std::vector<std::string> environment = {};
  /// The child's descriptor `i` is our `descriptors[i]`, or closed where that is -1. It has no
  /// others.
  std::vector<int> descriptors = {};
  /// Where it starts. Empty: where we are.
  std::string directory = {};
  /// False keeps a child that cannot reach the terminal in our session, with a process group of its
  /// own. The scheduler often shares the CPU by session, and then counts the child as part of us.
  bool new_session = true;
};

/// Owns a child process: it is killed and reaped when this goes.
class Process {
 public:
  /// A terminal's Ctrl-C does not reach the child, which has default signal handling. It is started
  /// by `on_lasting_thread`.
  static Expected<Process> start(const Command& command);

  Process() = default;
  /// Adopts a child of this process.
  explicit Process(pid_t pid) : pid_(pid) {}
  Process(Process&& other) noexcept;
  Process& operator=(Process&& other) noexcept;
  ~Process() { kill(); }

  /// -1 once it has been reaped.
  pid_t pid() const { return pid_; }
  bool has_ended() const;
  /// Waits for the end. Returns the status as `waitpid` gives it, but see base/awaited_process.h.
  int wait();
  /// SIGKILL, then `wait`.
  int kill();

 private:
  pid_t pid_ = -1;
  int status_ = 0;
};

/// Runs `task` on a thread that lives as long as the process, and waits for it. A child's
/// parent-death signal comes when the *thread* that started it ends, so children start there.
void on_lasting_thread(const std::function<void()>& task);

/// Pointers into `strings`, and then a null one, as `execve` takes them.
std::vector<char*> c_strings(const std::vector<std::string>& strings);

/// "exited with status 3", or "was killed by SIGSYS".
std::string describe_wait_status(int status);

/// This process's own environment, for a helper program that the user would otherwise run.
std::vector<std::string> host_environment();

}  // namespace cloche
