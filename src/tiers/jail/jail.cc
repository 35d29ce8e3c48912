#include "tiers/jail/jail.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/environment.h"
#include "base/errors.h"
#include "base/paths.h"
#include "base/value_texts.h"
#include "confine/own_cgroup.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

constexpr std::uint64_t kDefaultMemory = std::uint64_t{2} << 30;
constexpr std::uint64_t kDefaultDisk = std::uint64_t{2} << 30;
constexpr std::uint32_t kDefaultProcesses = 256;
/// The jail's own mounts and its init need about half of this.
constexpr std::uint64_t kLeastMemory = 4 << 20;

constexpr std::uint64_t kLargestMessage = 16 << 20;
constexpr auto kPatience = std::chrono::seconds(60);

}  // namespace

JailPlan plan_limits(const Options& options) {
  return {.memory = options.memory.value_or(kDefaultMemory),
          .disk = options.disk.value_or(kDefaultDisk),
          .processes = options.processes.value_or(kDefaultProcesses),
          .cgroup = from_environment("CLOCHE_CGROUP")};
}

std::uint64_t disk_within_memory(const JailPlan& limits) {
  constexpr std::uint64_t kRoomForProcesses = 192 << 20;
  return std::min(limits.disk, limits.memory - std::min(kRoomForProcesses, limits.memory / 2));
}

Expected<std::unique_ptr<Jail>> Jail::start(const JailPlan& plan, Fd channel,
                                            std::array<int, 3> standard_streams,
                                            const JailInit& init) {
  if (plan.memory < kLeastMemory) {
    return fail("a jail needs a memory limit of at least ", describe_size(kLeastMemory));
  }
  const std::string program = CLOCHE_TAKE(runtime_file("cloche-jail"));
  // If this fails, the monitor samples, or refuses a cgroup that was named.
  prepare_cgroup(plan.cgroup);
  const std::string init_path = CLOCHE_TAKE(runtime_file(init.program));
  const Fd init_program = CLOCHE_TAKE(open_file(init_path, O_PATH));
  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_RDWR));
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());

  std::vector<int> descriptors(kJailFirstExtra);
  for (std::size_t stream = 0; stream < standard_streams.size(); ++stream) {
    descriptors[stream] = standard_streams[stream] < 0 ? null.get() : standard_streams[stream];
  }
  descriptors[kJailChannel] = channel.get();
  descriptors[kJailControl] = theirs.get();
  descriptors[kJailInitProgram] = init_program.get();
  descriptors.insert(descriptors.end(), init.descriptors.begin(), init.descriptors.end());
  Process monitor = CLOCHE_TAKE(Process::start({{program}, {}, descriptors}));
  theirs.reset();

  std::unique_ptr<Jail> jail(new Jail(plan, std::move(monitor), std::move(ours)));
  const Value request = Value::Map{
      {"plan", to_value(plan)}, {"name", init.program}, {"extras", init.descriptors.size()}};
  const Value started = CLOCHE_TAKE(jail->ask(kJailStart, request));
  jail->limiter_ = started["limiter"].text();
  jail->init_pid_ = static_cast<pid_t>(started["init"].integer());
  return jail;
}

Jail::Jail(const JailPlan& plan, Process monitor, Fd control)
    : memory_limit_(plan.memory),
      process_limit_(plan.processes),
      monitor_(std::move(monitor)),
      control_(std::move(control), kLargestMessage) {}

Jail::~Jail() {
  if (owner_ == ::getpid()) {
    end();
  }
}

Jail::Usage Jail::usage() {
  (void)ask(kJailUsage);  // After the end, the last figures stand.
  return usage_;
}

Expected<void> Jail::attach(const RootEntry& entry) {
  CLOCHE_TRY(ask(kJailAttach, to_value(entry)));
  return {};
}

Expected<void> Jail::raise_memory(std::uint64_t limit) {
  CLOCHE_TRY(ask(kJailRaiseMemory, limit));
  memory_limit_ = limit;
  return {};
}

const Jail::Ending& Jail::end() {
  if (const auto report = ask(kJailEnd); !ending_) {
    ending_ = Ending{.death = {Status::kCrashed,
                               cat("the jail's monitor ", describe_wait_status(monitor_.kill()))}};
  }
  return *ending_;
}

void Jail::abandon() {
  if (!ending_) {
    control_.queue(kJailEnd, 0, {});
    control_.flush();
    ending_ = Ending{};
  }
  // Destroying this would kill the monitor before it has removed the cgroups.
  static_cast<void>(new Process(std::move(monitor_)));
}

Expected<Value> Jail::ask(JailControl type, const Value& argument) {
  if (!ending_) {
    control_.queue(type, 0, CLOCHE_TAKE(encode_value(argument, kLargestMessage)));
    const auto frame = control_.receive_until(Clock::now() + kPatience);
    if (!frame) {
      return fail("the jail's monitor did not answer");
    }
    Value answer = CLOCHE_TAKE(decode_value(frame->payload, kLargestMessage));
    if (!answer["error"].is_null()) {
      return fail(answer["error"].text());
    }
    if (!answer["cpu_ns"].is_null()) {
      usage_ = {Duration(answer["cpu_ns"].integer()),
                static_cast<std::uint64_t>(answer["peak_memory"].integer()),
                static_cast<std::uint64_t>(answer["memory_kills"].integer())};
    }
    if (frame->type != kJailEnd) {
      return answer;
    }
    ending_ = read_ending(answer);
  }
  return fail(ending_->death.message);
}

Jail::Ending Jail::read_ending(const Value& report) const {
  Ending ending{.seen = texts_of(report["seen"])};
  for (const Value& made : report["made"].items()) {
    (made["renamed"].flag() ? ending.renamed : ending.not_renamed)
        .emplace_back(made["path"].text());
  }
  const auto status = static_cast<int>(report["wait_status"].integer());
  // The agent passes on the signal that killed its kernel as a shell would.
  const int passed_on = WIFEXITED(status) ? WEXITSTATUS(status) - 128 : 0;
  const bool was_killed =
      passed_on == SIGKILL || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  if (report["exceeded"].text() == "memory" ||
      (was_killed && report["memory_kills"].integer() > 0)) {
    ending.death = {Status::kOutOfMemory, cat("the jail went over its memory limit of ",
                                              describe_size(memory_limit_), " (", limiter_, ")")};
  } else if (report["exceeded"].text() == "processes") {
    ending.death.message = cat("the jail went over its limit of ", process_limit_,
                               " processes and threads (", limiter_, ")");
  } else {
    ending.wait_status = status;
    ending.death.message = passed_on > 0 ? cat("the kernel ", describe_wait_status(passed_on))
                                         : cat("the jail's init ", describe_wait_status(status));
  }
  return ending;
}

}  // namespace cloche
