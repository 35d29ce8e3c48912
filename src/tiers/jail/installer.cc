#include "tiers/jail/installer.h"

#include <sys/socket.h>

#include <array>
#include <deque>

#include "base/errors.h"
#include "base/fd.h"
#include "base/long_step.h"
#include "http/url.h"
#include "tiers/native/requests.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

constexpr auto kLongestInstall = std::chrono::minutes(30);
constexpr std::uint64_t kMemory = std::uint64_t{8} << 30;
constexpr std::uint32_t kProcesses = 1024;
constexpr std::size_t kLinesKept = 8;
constexpr std::size_t kLongestLine = 300;

/// What an installer prints. A build script can print anything, so none of it is shown as it is.
class Log {
 public:
  explicit Log(bool shown) : shown_(shown) {}

  void say(std::string_view line) const {
    if (shown_) {
      cloche::say(line);
    }
  }

  /// Takes what is waiting, up to one piece. False if there was none.
  bool read(int socket) {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
    for (const char byte : std::string_view(buffer.data(), std::max<ssize_t>(count, 0))) {
      if (byte == '\n') {
        end_line();
      } else if (line_.size() < kLongestLine) {
        line_ += byte;
      }
    }
    return count > 0;
  }

  std::string last_lines() const { return kept_.empty() ? "" : "\n  " + join(kept_, "\n  "); }

 private:
  void end_line() {
    std::string line = printable(without_credentials(std::exchange(line_, {})));
    if (line.starts_with("Collecting ") || line.starts_with("Installing collected")) {
      say("  " + line.substr(0, std::min(line.find(" (from"), line.find(':'))));
    }
    if (!line.empty()) {
      kept_.push_back(std::move(line));
    }
    if (kept_.size() > kLinesKept) {
      kept_.pop_front();
    }
  }

  bool shown_;
  std::string line_;
  std::deque<std::string> kept_;
};

/// Returns the installer's status as `waitpid` gives it.
Expected<int> wait_for_exit(AgentJail& running, int output, Log& log) {
  const Clock::time_point deadline = Clock::now() + kLongestInstall;
  while (Clock::now() < deadline) {
    const auto frame = running.channel.receive();
    if (!frame) {
      return fail(running.jail->end().death.message);
    }
    if (!*frame) {
      running.channel.wait(deadline, output);
      log.read(output);
    } else if ((*frame)->type == CLOCHE_FRAME_EXITED) {
      return ByteReader((*frame)->payload).read<int>().value_or(-1);
    }
  }
  return fail("it took more than ", kLongestInstall.count(), " minutes");
}

Expected<void> install(Installer installer, Log& log) {
  auto [output, theirs] = CLOCHE_TAKE(socket_pair());
  AgentJail::Launch& launch = installer.launch;
  launch.standard_streams = {-1, theirs.get(), theirs.get()};
  launch.trusted_with_index = true;
  launch.plan.memory = launch.plan.disk = kMemory;
  launch.plan.processes = kProcesses;
  Options options{.allow_hosts = {installer.index}};
  options.packages = installer.packages;
  AgentJail running = CLOCHE_TAKE(AgentJail::start(std::move(launch), options));
  const Value command =
      Value::Map{{"arguments", Value::List(installer.arguments.begin(), installer.arguments.end())},
                 {"env", to_value(running.environment)},
                 {"stdout", "inherit"},
                 {"stderr", "inherit"}};
  CLOCHE_TRY(ask_agent(running.channel, "spawn", command, Clock::now() + std::chrono::minutes(1)));
  const int status = CLOCHE_TAKE(wait_for_exit(running, output.get(), log));
  running.jail->end();
  while (log.read(output.get())) {
  }
  if (status != 0) {
    return fail(installer.index.substr(1), ' ', describe_wait_status(status), ':',
                log.last_lines());
  }
  return {};
}

}  // namespace

Expected<void> run_installer(Installer installer) {
  const std::string subject = installer.subject;
  Log log(installer.announce || ::isatty(STDERR_FILENO) != 0);
  log.say(cat("installing ", subject, " for the jail tier; this is done once"));
  const LongStep step("installing " + subject);
  return in_context(install(std::move(installer), log), "cannot install ", subject, ": ");
}

}  // namespace cloche
