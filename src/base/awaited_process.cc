#include "base/awaited_process.h"

#include <sys/socket.h>

#include <csignal>
#include <optional>

#include "base/environment.h"
#include "base/errors.h"
#include "base/paths.h"

namespace cloche {
namespace {

bool children_are_left_alone() {
  struct sigaction handling{};
  ::sigaction(SIGCHLD, nullptr, &handling);
  return handling.sa_handler == SIG_DFL && (handling.sa_flags & SA_NOCLDWAIT) == 0;
}

std::optional<int> next_report(const Fd& reports) {
  int number = 0;
  ssize_t size = 0;
  while ((size = ::recv(reports.get(), &number, sizeof number, MSG_WAITALL)) < 0 &&
         errno == EINTR) {
  }
  return size == sizeof number ? std::optional(number) : std::nullopt;
}

}  // namespace

Expected<AwaitedProcess> AwaitedProcess::start(Command command) {
  if (children_are_left_alone()) {
    return AwaitedProcess(CLOCHE_TAKE(Process::start(command)), Fd());
  }
  const std::string what = cat("cannot start ", quote(command.arguments.at(0)));
  const std::string waiter = CLOCHE_TAKE(runtime_file("cloche-wait"));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  // The program is looked for on our PATH, and not on the one that it is given.
  command.arguments.insert(command.arguments.begin(), {waiter, cat(command.descriptors.size()),
                                                       from_environment("PATH", "/bin:/usr/bin")});
  command.descriptors.push_back(theirs.get());
  Process process = CLOCHE_TAKE(Process::start(command));
  theirs.reset();
  if (const int code = next_report(ours).value_or(ECHILD); code != 0) {
    return system_error(code, what);
  }
  return AwaitedProcess(std::move(process), std::move(ours));
}

int AwaitedProcess::wait() {
  const std::optional<int> reported = reports_ ? next_report(reports_) : std::nullopt;
  const int own = process_.wait();
  return reports_ ? reported.value_or(kLostStatus) : own;
}

}  // namespace cloche
