#include "base/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>

#include "base/awaited_process.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/per_process.h"

namespace cloche {
namespace {

class LastingThread {
 public:
  LastingThread() {
    std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      for (std::unique_lock lock(mutex_);;) {
        changed_.wait(lock, [&] { return task_ != nullptr; });
        (*std::exchange(task_, nullptr))();
        changed_.notify_all();
      }
    }).detach();
  }

  void run(const std::function<void()>& task) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return task_ == nullptr; });
    task_ = &task;
    changed_.notify_all();
    changed_.wait(lock, [&] { return task_ != &task; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  const std::function<void()>* task_ = nullptr;
};

/// Returns 0 or an errno. No source in `descriptors` may have the number of a target.
int spawn(const Command& command, const std::vector<Fd>& descriptors, pid_t& pid) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  int target = 0;
  for (const Fd& source : descriptors) {
    if (source) {
      posix_spawn_file_actions_adddup2(&actions, source.get(), target);
    } else {
      posix_spawn_file_actions_addclose(&actions, target);
    }
    ++target;
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, target);
  if (!command.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, command.directory.c_str());
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           (command.new_session ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP) |
                               POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const std::vector<char*> arguments = c_strings(command.arguments);
  const int code = ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(),
                                  c_strings(command.environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return code;
}

}  // namespace

Expected<Process> Process::start(const Command& command) {
  const std::string what = cat("cannot start ", quote(command.arguments.at(0)));
  // Copies above the targets' numbers, so that placing one cannot overwrite another.
  const int first_free = static_cast<int>(command.descriptors.size());
  std::vector<Fd> descriptors;
  for (const int source : command.descriptors) {
    descriptors.emplace_back(source < 0 ? -1 : ::fcntl(source, F_DUPFD_CLOEXEC, first_free));
    if (source >= 0 && !descriptors.back()) {
      return errno_error(what);
    }
  }
  pid_t pid = -1;
  int code = 0;
  on_lasting_thread([&] { code = spawn(command, descriptors, pid); });
  if (code != 0) {
    return system_error(code, what);
  }
  return Process(pid);
}

Process::Process(Process&& other) noexcept
    : pid_(std::exchange(other.pid_, -1)), status_(other.status_) {}

Process& Process::operator=(Process&& other) noexcept {
  kill();
  pid_ = std::exchange(other.pid_, -1);
  status_ = other.status_;
  return *this;
}

int Process::wait() {
  if (pid_ > 0) {
    // If something else has reaped it, this stays, and nobody takes it for a success.
    status_ = kLostStatus;
    while (::waitpid(pid_, &status_, 0) < 0 && errno == EINTR) {
    }
    pid_ = -1;
  }
  return status_;
}

bool Process::has_ended() const {
  // A copy of this object in a forked process has no such child, and so leaves the parent's alone.
  siginfo_t info{};
  return pid_ <= 0 || ::waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

int Process::kill() {
  if (!has_ended()) {
    ::kill(pid_, SIGKILL);
  }
  return wait();
}

void on_lasting_thread(const std::function<void()>& task) {
  if (::gettid() == ::getpid()) {
    task();
  } else {
    per_process<LastingThread>().run(task);
  }
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

std::string describe_wait_status(int status) {
  if (status == kLostStatus) {
    return "ended, and the program around Cloche has reaped it or ignores SIGCHLD";
  }
  if (!WIFSIGNALED(status)) {
    return cat("exited with status ", WEXITSTATUS(status));
  }
  const char* name = ::sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? cat("was killed by SIG", name)
                         : cat("was killed by signal ", WTERMSIG(status));
}

std::vector<std::string> host_environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    variables.emplace_back(*variable);
  }
  return variables;
}

}  // namespace cloche
