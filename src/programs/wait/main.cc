// cloche-wait: runs a program for a host that cannot learn how its own children end.
//
//   cloche-wait DESCRIPTOR PATH PROGRAM ARGUMENT...
//
// It writes two ints to the descriptor: 0 or the errno of the start, and then the program's status.
// The program gets the descriptors below that one, and is killed if this process is.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <vector>

namespace {

bool report(int to, int number) { return ::write(to, &number, sizeof number) == sizeof number; }

/// Returns only on failure, with errno set.
void become(pid_t parent, const char* path, char** command) {
  std::vector<char*> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    environment.push_back(*variable);
  }
  environment.push_back(nullptr);
  if (::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent &&
      ::setenv("PATH", path, 1) == 0) {
    ::execvpe(command[0], command, environment.data());
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count < 4) {
    return 2;
  }
  const int host = static_cast<int>(std::strtol(arguments[1], nullptr, 10));
  std::array<int, 2> failure{};
  if (::fcntl(host, F_SETFD, FD_CLOEXEC) != 0 || ::pipe2(failure.data(), O_CLOEXEC) != 0) {
    return report(host, errno) ? 0 : 1;
  }
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child == 0) {
    become(parent, arguments[2], arguments + 3);
    ::_exit(report(failure[1], errno) ? 127 : 1);
  }
  int code = child < 0 ? errno : 0;
  ::close(failure[1]);
  if (::read(failure[0], &code, sizeof code) < 0) {
    code = errno;
  }
  // The host reads the program's output to its end, which these copies would hold off.
  for (int descriptor = 0; descriptor < host; ++descriptor) {
    ::close(descriptor);
  }
  int status = 0;
  const bool has_ended = report(host, code) && child > 0 && ::waitpid(child, &status, 0) == child;
  return has_ended && report(host, status) ? 0 : 1;
}
