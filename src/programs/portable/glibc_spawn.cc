// posix_spawn with two actions that glibc 2.28 lacks. Its list of actions cannot be extended, so
// this replaces all that use the list. tests/packages checks that no program imports one of them.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <functional>
#include <string>
#include <vector>

namespace {

/// Each runs in the child, and returns false with errno set if it fails.
using Actions = std::vector<std::function<bool()>>;

Actions& actions_of(const posix_spawn_file_actions_t* list) {
  return *reinterpret_cast<Actions*>(list->__actions);
}

int add(posix_spawn_file_actions_t* list, std::function<bool()> action) {
  actions_of(list).push_back(std::move(action));
  return 0;
}

/// No handler of the parent's may run in the child, which shares its memory.
void reset_signals(const sigset_t& chosen) {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_DFL &&
        (action.sa_handler != SIG_IGN || sigismember(&chosen, signal) == 1)) {
      action = {};
      ::sigaction(signal, &action, nullptr);
    }
  }
}

/// Returns an errno, if it returns.
[[gnu::noinline]] int become(const char* program, const Actions& actions,
                             const posix_spawnattr_t& attributes, const sigset_t& parents_mask,
                             char* const* arguments, char* const* environment) {
  const auto has = [&](int flag) { return (attributes.__flags & flag) != 0; };
  reset_signals(has(POSIX_SPAWN_SETSIGDEF) ? attributes.__sd : sigset_t{});
  if ((has(POSIX_SPAWN_SETSID) && ::setsid() < 0) ||
      (has(POSIX_SPAWN_SETPGROUP) && ::setpgid(0, attributes.__pgrp) != 0) ||
      !std::ranges::all_of(actions, [](const auto& action) { return action(); })) {
    return errno;
  }
  ::sigprocmask(SIG_SETMASK, has(POSIX_SPAWN_SETSIGMASK) ? &attributes.__ss : &parents_mask,
                nullptr);
  // execvpe would give a file that the kernel refuses to the shell.
  (std::strchr(program, '/') != nullptr ? ::execve : ::execvpe)(program, arguments, environment);
  return errno;
}

}  // namespace

extern "C" {

int posix_spawn_file_actions_init(posix_spawn_file_actions_t* list) noexcept {
  // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): it ends the process, as elsewhere.
  list->__actions = reinterpret_cast<__spawn_action*>(new Actions);
  return 0;
}

int posix_spawn_file_actions_destroy(posix_spawn_file_actions_t* list) noexcept {
  delete &actions_of(list);
  return 0;
}

/// `from` and `to` must differ.
int posix_spawn_file_actions_adddup2(posix_spawn_file_actions_t* list, int from, int to) noexcept {
  return add(list, [=] { return ::dup2(from, to) == to; });
}

int posix_spawn_file_actions_addclose(posix_spawn_file_actions_t* list, int file) noexcept {
  return add(list, [=] { return ::close(file) == 0 || errno == EBADF; });
}

int posix_spawn_file_actions_addclosefrom_np(posix_spawn_file_actions_t* list, int first) noexcept {
  return add(list, [=] {
    // Linux has had close_range since 5.9.
    if (::close_range(first, ~0U, 0) != 0) {
      for (int file = first, end = ::getdtablesize(); file < end; ++file) {
        ::close(file);
      }
    }
    return true;
  });
}

int posix_spawn_file_actions_addchdir_np(posix_spawn_file_actions_t* list,
                                         const char* path) noexcept {
  return add(list, [folder = std::string(path)] { return ::chdir(folder.c_str()) == 0; });
}

int posix_spawnp(pid_t* pid, const char* program, const posix_spawn_file_actions_t* list,
                 const posix_spawnattr_t* attributes, char* const arguments[],
                 char* const environment[]) {
  constexpr int kKnown =
      POSIX_SPAWN_SETSID | POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF;
  if (list == nullptr || attributes == nullptr || (attributes->__flags & ~kKnown) != 0) {
    return ENOTSUP;
  }
  sigset_t all;
  sigset_t mask;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &mask);
  // This thread waits while the child uses its memory, so the child can report here.
  volatile int failure = 0;
  const pid_t child = ::vfork();  // NOLINT(bugprone-unsafe-functions)
  if (child == 0) {
    failure = become(program, actions_of(list), *attributes, mask, arguments, environment);
    ::_exit(127);
  }
  if (child < 0) {
    failure = errno;
  } else if (failure != 0) {
    ::waitpid(child, nullptr, 0);
  } else {
    *pid = child;
  }
  ::pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  return failure;
}

}  // extern "C"
