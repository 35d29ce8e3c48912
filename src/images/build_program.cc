#include "images/build_program.h"

#include <array>
#include <sstream>

#include "base/awaited_process.h"
#include "base/environment.h"
#include "base/errors.h"
#include "base/fd.h"
#include "http/url.h"

namespace cloche::image {
namespace {

constexpr std::size_t kLongestLine = 400;

// Standard input is a pipe that ends when Cloche does. A parent-death signal would reach one
// process only. The shell copies the program's errors itself, so that a program that reports
// on its cleaning up is not killed by SIGPIPE in the middle of it.
constexpr const char* kTether = R"(
exec 3<&0 4>&1 </dev/null
(read -r _ <&3; kill -TERM 0) >/dev/null 2>&1 4>&- &
watcher=$!
trap : TERM
status=$({ { "$@" 2>&1 >&4 3<&- 4>&- 5>&-; echo $? >&5; } |
           (trap '' TERM; cat >&2; cat >/dev/null); } 5>&1)
kill $watcher
wait
exit "${status:-1}"
)";

}  // namespace

Expected<std::string> find_build_program(std::string_view name, std::string_view package) {
  std::istringstream folders(from_environment("PATH", "/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = cat(folder, '/', name);
    if (folder.starts_with('/') && ::access(path.c_str(), X_OK) == 0) {
      return path;
    }
  }
  return fail(name, " is not on PATH; install it (on Debian: apt install ",
              package.empty() ? name : package, ")");
}

Expected<int> run_build_program(const std::vector<std::string>& arguments,
                                std::vector<std::string> environment, int output,
                                const std::function<void(const std::string&)>& on_line) {
  Pipe lifeline = CLOCHE_TAKE(make_pipe());
  Pipe errors = CLOCHE_TAKE(make_pipe());
  Command command{{"/bin/sh", "-c", kTether, "cloche"},
                  std::move(environment),
                  {lifeline.read.get(), output, errors.write.get()}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  AwaitedProcess process = CLOCHE_TAKE(AwaitedProcess::start(command));
  errors.write.reset();
  CLOCHE_TRY(read_lines(errors.read.get(), quote(arguments.at(0)), on_line));
  return process.wait();
}

Expected<void> read_lines(int source, std::string_view who,
                          const std::function<void(const std::string&)>& on_line) {
  std::string line;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = ::read(source, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) {
      return errno_error("cannot read what ", who, " says");
    }
    for (const char byte : std::string_view(buffer.data(), std::max<ssize_t>(count, 0))) {
      if (byte != '\n' && byte != '\r') {
        line.append(line.size() < kLongestLine ? 1 : 0, byte);
      } else if (!line.empty()) {
        on_line(printable(without_credentials(std::exchange(line, {}))));
      }
    }
  }
  return {};
}

}  // namespace cloche::image
