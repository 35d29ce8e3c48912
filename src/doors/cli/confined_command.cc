#include "doors/cli/confined_command.h"

#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/errors.h"
#include "doors/cli/host_terminal.h"
#include "session/limits.h"
#include "session/output.h"
#include "tiers/native/requests.h"
#include "wire/bytes.h"
#include "wire/streams.h"

namespace cloche::cli {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t kTerminalStream = 1;
constexpr std::uint32_t kSpawnRequest = 1;
constexpr milliseconds kCpuCheck{10};
/// How long a command has to end after this process is asked to, and its terminal to empty.
constexpr milliseconds kFarewell{2000};

Expected<Fd> take_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  Fd fd(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd) {
    return errno_error("cannot watch for signals");
  }
  return fd;
}

/// One of the command's output streams, when that is collected.
struct Collector {
  Fd ours;
  Output output;

  bool read() {
    std::array<char, 1 << 16> buffer;
    const ssize_t count = ::read(ours.get(), buffer.data(), buffer.size());
    output.add({buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    return count > 0;
  }
};

/// Watches a command that has been asked for, until it has ended or must be killed.
class Supervisor {
 public:
  Supervisor(AgentJail& running, const Options& options, const HostTerminal& terminal,
             Streams& streams, std::vector<Collector>& collectors)
      : running_(running),
        options_(options),
        terminal_(terminal),
        streams_(streams),
        collectors_(collectors) {}

  Expected<void> watch(const Fd& signals, Result& result) {
    while ((!exited_ || streams_.receiving(kTerminalStream)) && Clock::now() < kill_at_) {
      Poller poller;
      poller.watch(pid_ > 0 ? signals.get() : -1, POLLIN);
      watch_channel(poller, running_.channel);
      streams_.watch(poller);
      for (const Collector& collector : collectors_) {
        poller.watch(collector.ours.get(), POLLIN);
      }
      const auto left =
          std::chrono::ceil<milliseconds>(std::min(stop_at_, kill_at_) - Clock::now());
      poller.wait(options_.cpu_time ? std::min(left, kCpuCheck) : left);
      for (Collector& collector : collectors_) {
        if (poller.ready(collector.ours.get())) {
          collector.read();
        }
      }
      CLOCHE_TRY(take_frames(result));
      streams_.pump(poller);
      if (poller.ready(signals.get())) {
        pass_on_signals(signals, result);
      }
      check_limits(result);
    }
    return {};
  }

 private:
  Expected<void> take_frames(Result& result) {
    // Bounded, so that an agent that never stops talking cannot put the limits off.
    for (const auto until = Clock::now() + kFarewell; Clock::now() < until;) {
      const std::optional<Frame> frame = CLOCHE_TAKE(running_.channel.receive());
      if (!frame) {
        break;
      }
      if (Streams::is_stream_frame(*frame)) {
        CLOCHE_TRY(streams_.take(*frame));
      } else if (frame->type == CLOCHE_FRAME_EXITED) {
        const int status = ByteReader(frame->payload).read<int>().value_or(-1);
        end(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), result);
      } else if (frame->id == kSpawnRequest) {
        take_start(read_answer(*frame), result);
      }
    }
    return {};
  }

  void take_start(const Expected<Value>& pid, Result& result) {
    if (pid) {
      pid_ = pid->integer();
      return;
    }
    const bool missing = pid.error().system_code == ENOENT;
    end(missing ? 127 : 126, result);
    kill_at_ = Clock::now();
    result.error = {"OSError", pid.error().message, cat("cloche: ", pid.error().message, '\n'),
                    missing ? "The command sees the system, the folders on PATH and the current "
                              "folder. Show it others with --read."
                            : ""};
  }

  void end(int exit_code, Result& result) {
    exited_ = true;
    stop_at_ = Clock::time_point::max();
    kill_at_ = std::min(kill_at_, Clock::now() + kFarewell);
    if (result.status == Status::kOk && exit_code != 0) {
      const bool stopped = interrupts_ > 0 && exit_code == 128 + SIGINT;
      result.status = stopped ? Status::kInterrupted : Status::kError;
      result.exit_code = exit_code;
    }
  }

  void pass_on_signals(const Fd& signals, Result& result) {
    for (signalfd_siginfo got{}; ::read(signals.get(), &got, sizeof got) > 0;) {
      const auto signal = static_cast<int>(got.ssi_signo);
      if (signal == SIGWINCH) {
        Value::Map size = terminal_.size();
        size.emplace_back("pid", pid_);
        send_request(running_.channel, 0, "resize", std::move(size));
        continue;
      }
      signal_command(signal);
      // One Ctrl-C is the command's to handle as it likes. Anything more is a wish that it end.
      if (signal != SIGINT || ++interrupts_ > 1) {
        kill_at_ =
            std::min(kill_at_, Clock::now() + (signal == SIGINT ? options_.grace : kFarewell));
        result.status = Status::kInterrupted;
        result.exit_code = 128 + signal;
      }
    }
  }

  void check_limits(Result& result) {
    if (stop_at_ == Clock::time_point::max()) {
      return;
    }
    const bool cpu = options_.cpu_time && running_.jail->usage().cpu > *options_.cpu_time;
    if (cpu || Clock::now() >= stop_at_) {
      signal_command(SIGINT);
      stop_at_ = Clock::time_point::max();
      kill_at_ = std::min(kill_at_, Clock::now() + options_.grace);
      result.status = Status::kTimeout;
      result.exit_code = 124;
      result.error = timeout_error(cpu, cpu ? *options_.cpu_time : options_.timeout);
    }
  }

  static GuestError timeout_error(bool cpu, Duration limit) {
    return {"TimeoutError",
            cat("the command ran past its ", cpu ? "CPU time" : "time", " limit of ",
                describe_duration(limit)),
            "", cat("Raise the limit with ", cpu ? "--cpu-time." : "--timeout.")};
  }

  void signal_command(int signal) {
    send_request(running_.channel, 0, "signal", Value::Map{{"pid", pid_}, {"signal", signal}});
  }

  AgentJail& running_;
  const Options& options_;
  const HostTerminal& terminal_;
  Streams& streams_;
  std::vector<Collector>& collectors_;
  Clock::time_point stop_at_ = Clock::now() + options_.timeout;
  Clock::time_point kill_at_ = Clock::now() + options_.timeout + 2 * options_.grace + kFarewell;
  std::int64_t pid_ = 0;
  int interrupts_ = 0;
  bool exited_ = false;
};

/// Decides what each standard stream is, in the jail's launch and in the request to the agent.
Expected<void> choose_streams(ConfinedCommand& command, Value::Map& request,
                              const std::vector<Fd>& collected) {
  constexpr std::array kNames{"stdin", "stdout", "stderr"};
  for (int number = 0; number < 3; ++number) {
    struct stat status{};
    const int source = command.collect && number > 0 ? collected.at(number - 1).get() : number;
    if (::fstat(source, &status) != 0 || ::isatty(source) != 0) {
      continue;
    }
    if (S_ISDIR(status.st_mode)) {
      return fail(kNames.at(number), " is a folder, which would lead out of the jail");
    }
    command.launch.standard_streams.at(number) = source;
    request.emplace_back(kNames.at(number), "inherit");
  }
  return {};
}

void take_ending(const Jail::Ending& ending, const Expected<void>& watched, Result& result) {
  if (ending.death.status == Status::kOutOfMemory) {
    result.status = Status::kOutOfMemory;
    result.exit_code = 137;
    result.error = {"MemoryError", ending.death.message, "", "Raise the limit with --memory."};
  } else if (!watched) {
    result.status = Status::kCrashed;
    result.exit_code = 139;
    const bool gone = watched.error().system_code == EPIPE;
    result.error = {"Crash", gone ? ending.death.message : watched.error().message, "", ""};
  }
  for (const std::string& path : ending.renamed) {
    (void)write_all(STDERR_FILENO, cat("cloche: the command made ", quote(path),
                                       ", which git would obey; it has been renamed\n"));
  }
}

}  // namespace

Expected<Result> run_confined(ConfinedCommand command, const Options& options) {
  const Clock::time_point began = Clock::now();
  const RunOptions collecting;
  std::vector<Collector> collectors;
  std::vector<Fd> collected;
  for (const Stream stream : {Stream::kStdout, Stream::kStderr}) {
    if (command.collect) {
      Pipe pipe = CLOCHE_TAKE(make_pipe());
      set_nonblocking(pipe.read.get());
      collectors.push_back({std::move(pipe.read), Output(stream, options.max_output, collecting)});
      collected.push_back(std::move(pipe.write));
    }
  }
  Value::List arguments;
  for (std::string& argument : command.arguments) {
    arguments.emplace_back(Value::Bytes{std::move(argument)});
  }
  Value::Map request{{"arguments", std::move(arguments)}, {"last", true}};
  CLOCHE_TRY(choose_streams(command, request, collected));
  const bool needs_report = command.collect || !command.launch.plan.keep_absent.empty();
  AgentJail running = CLOCHE_TAKE(AgentJail::start(std::move(command.launch), options));
  if (command.verbose) {
    CLOCHE_TRY(write_all(STDERR_FILENO, cat("cloche: memory and processes are limited by ",
                                            running.jail->limiter(), '\n')));
  }
  request.emplace_back("env", to_value(running.environment));

  Result result{.tier = Tier::kJail};
  const Fd signals = CLOCHE_TAKE(take_signals());
  Expected<void> watched;
  {
    HostTerminal terminal;
    Streams streams(running.channel);
    const bool relays = terminal && !command.collect;
    if (relays) {
      Value::Map size = terminal.size();
      size.emplace_back("stream", kTerminalStream);
      request.emplace_back("terminal", std::move(size));
    }
    send_request(running.channel, kSpawnRequest, "spawn", std::move(request));
    if (relays) {
      streams.add(kTerminalStream, terminal.take_input(), terminal.output());
    }
    watched = Supervisor(running, options, terminal, streams, collectors).watch(signals, result);
  }
  if (watched && result.status == Status::kOk && !needs_report) {
    // The agent has ended every other process already.
    running.jail->abandon();
    return result;
  }
  take_ending(running.jail->end(), watched, result);

  for (Collector& collector : collectors) {
    while (collector.read()) {
    }
    result.truncated = result.truncated || collector.output.truncated();
  }
  if (command.collect) {
    result.stdout_data = collectors[0].output.finish();
    result.stderr_data = collectors[1].output.finish();
  }
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const Jail::Usage usage = running.jail->usage();
  result.usage = {Milliseconds(Clock::now() - began).count(), Milliseconds(usage.cpu).count(),
                  usage.peak_memory};
  return result;
}

}  // namespace cloche::cli
