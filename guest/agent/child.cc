#include "child.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <ratio>
#include <set>

#include "base/errors.h"
#include "base/process_table.h"

namespace cloche::agent {
namespace {

/// Above every number that a child is given.
constexpr int kSpareDescriptors = 100;

std::optional<rlimit> first_descriptor_limit;

/// The agent's forked copy may allocate: `fork` resets the allocator's locks, and the thread that
/// serves mounts holds no other that is needed here. Returns only on failure.
void become(const Child& child) {
  ::setsid();
  if (child.terminal >= 0 && ::ioctl(child.terminal, TIOCSCTTY, 0) != 0) {
    return;
  }
  if (child.prepare && !child.prepare()) {
    return;
  }
  std::map<int, int> moved;
  for (const auto& [target, source] : child.descriptors) {
    moved[target] = ::fcntl(source, F_DUPFD_CLOEXEC, kSpareDescriptors);
  }
  for (const auto& [target, source] : moved) {
    if (::dup2(source, target) < 0) {
      return;
    }
  }
  if (!child.directory.empty() && ::chdir(child.directory.c_str()) != 0) {
    return;
  }
  if (first_descriptor_limit) {
    ::setrlimit(RLIMIT_NOFILE, &*first_descriptor_limit);
  }
  ::signal(SIGPIPE, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::clearenv();
  for (const auto& [name, value] : child.environment) {
    ::setenv(name.c_str(), value.c_str(), 1);
  }
  std::vector<char*> arguments;
  arguments.reserve(child.arguments.size() + 1);
  for (const std::string& argument : child.arguments) {
    arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);
  ::execvp(arguments[0], arguments.data());
}

}  // namespace

void update(Environment& environment, const Value& variables) {
  for (const auto& [name, value] : variables.entries()) {
    environment[std::string(name.text())] = value.text();
  }
}

void raise_descriptor_limit() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    first_descriptor_limit = limit;
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

Expected<pid_t> start(const Child& child) {
  if (child.arguments.empty()) {
    return system_error(EINVAL, "no program was named");
  }
  const std::string what = cat("cannot run ", quote(child.arguments[0]));
  if (!child.directory.empty() && ::access((child.directory + "/.").c_str(), X_OK) != 0) {
    return errno_error(what, " in ", quote(child.directory));
  }
  Pipe failure = CLOCHE_TAKE(make_pipe());
  const pid_t pid = ::fork();
  if (pid < 0) {
    return errno_error(what);
  }
  if (pid == 0) {
    const int report = ::fcntl(failure.write.get(), F_DUPFD_CLOEXEC, kSpareDescriptors);
    become(child);
    const int code = errno;
    ::_exit(::write(report, &code, sizeof code) > 0 ? 127 : 126);
  }
  failure.write.reset();
  if (int code = 0; ::read(failure.read.get(), &code, sizeof code) > 0) {
    return system_error(code, what);
  }
  return pid;
}

bool signal_all_others(int signal) { return ::getpid() == 1 && ::kill(-1, signal) == 0; }

int exit_code_of(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

Moment Moment::now() {
  Moment moment;
  timespec time{};
  ::clock_gettime(CLOCK_BOOTTIME, &time);
  const auto per_second = static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK));
  moment.ticks_ = time.tv_sec * per_second + time.tv_nsec * per_second / std::nano::den;
  if (const auto load = read_file("/proc/loadavg", 4096)) {
    moment.last_pid_ = static_cast<pid_t>(number_after(load->substr(load->rfind(' ') + 1), ""));
  }
  return moment;
}

void Moment::kill_later_processes(pid_t leader) const {
  const auto is_later = [&](const ProcessEntry& process) {
    return process.start_ticks > ticks_ ||
           (process.start_ticks == ticks_ && process.pid > last_pid_);
  };
  // A victim may fork before its signal comes, so this goes on until a pass finds none.
  constexpr int kMostPasses = 20;
  std::set<pid_t> killed;
  for (int pass = 0; pass < kMostPasses; ++pass) {
    const std::size_t before = killed.size();
    const std::map<pid_t, ProcessEntry> table = read_process_table("/proc");
    for (const auto& [pid, process] : table) {
      auto ancestor = table.find(pid);
      while (ancestor != table.end() && ancestor->first != leader && is_later(ancestor->second)) {
        ancestor = table.find(ancestor->second.parent);
      }
      const bool from_this_call =
          ancestor == table.end() || ancestor->first == leader || ancestor->first == ::getpid();
      if (pid != leader && process.session == leader && from_this_call) {
        ::kill(pid, SIGKILL);
        killed.insert(pid);
      }
    }
    if (killed.size() == before) {
      return;
    }
  }
}

}  // namespace cloche::agent
