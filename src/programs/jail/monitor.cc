// cloche-jail: builds one jail from a plan, watches it from outside, and cleans up after it, even
// if the host is killed. confine/jail_plan.h describes what it is told.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>

#include "base/errors.h"
#include "base/process.h"
#include "base/signals.h"
#include "confine/host_cures.h"
#include "confine/jail_deputy.h"
#include "confine/jail_wall.h"
#include "confine/name_watch.h"
#include "confine/project_quota.h"
#include "confine/set_aside.h"
#include "wire/streams.h"
#include "wire/value_codec.h"

namespace cloche {

// Made by write_filters.cc.
extern const std::string_view kFilterWithCgroup;
extern const std::string_view kFilterWithCgroupForDeputy;
extern const std::string_view kFilterWithoutCgroup;
extern const std::string_view kFilterWithoutCgroupForDeputy;
extern const std::string_view kFilterOfSandboxHolder;

namespace {

constexpr std::uint64_t kLargestMessage = 16 << 20;

Expected<std::unique_ptr<Limiter>> choose_limiter(const JailPlan& plan) {
  auto cgroup = make_cgroup_limiter(plan);
  return cgroup || !plan.cgroup.empty() ? std::move(cgroup) : make_sampling_limiter(plan);
}

class Monitor {
 public:
  Monitor(Channel& host, const Value& request)
      : host_(host),
        plan_(jail_plan_from(request["plan"])),
        init_name_(request["name"].text()),
        past_extras_(kJailFirstExtra + static_cast<int>(request["extras"].integer())),
        user_(plan_) {}

  Expected<Value> start() {
    limiter_ = CLOCHE_TAKE(choose_limiter(plan_));
    for (const RootEntry& entry : plan_.root) {
      if (entry.kind == RootEntry::Kind::kWritable && plan_.mount_quota > 0) {
        quotas_.push_back(CLOCHE_TAKE(ProjectQuota::impose(entry.source, plan_.mount_quota)));
      }
    }
    RootSources sources = CLOCHE_TAKE(take_granted_sources(plan_.root, user_));
    auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
    init_ = Process(fork_into(kJailNamespaces));
    if (init_.pid() < 0) {
      return explain_namespace_failure(errno_error("cannot make the jail's namespaces"));
    }
    if (init_.pid() == 0) {
      ours.reset();
      (void)write_all(theirs.get(), become_init(sources, theirs.get()).error().message);
      ::_exit(1);
    }
    theirs.reset();
    ::close_range(STDIN_FILENO, kJailChannel, 0);
    for (int extra = kJailFirstExtra; extra < past_extras_; ++extra) {
      ::close(extra);
    }
    if (const auto mapped = user_.map(init_.pid()); !mapped) {
      return explain_namespace_failure(mapped.error());
    }
    (void)write_all(ours.get(), "!");
    names_.emplace(plan_.watched);
    listener_ = receive_listener(ours.get());
    // The socket closes at the exec, or brings the reason why there was none.
    std::array<char, 4096> complaint{};
    if (::read(ours.get(), complaint.data(), complaint.size() - 1) > 0) {
      return Error{complaint.data()};
    }
    CLOCHE_TRY(limiter_->observe(init_.pid()));
    return Value::Map{{"limiter", limiter_->name()}, {"init", init_.pid()}};
  }

  /// Returns when the jail is to end.
  void watch(const Fd& signals) {
    for (;;) {
      Poller poller;
      poller.watch(signals.get(), POLLIN);
      poller.watch(listener_.get(), POLLIN);
      watch_channel(poller, host_);
      poller.wait(limiter_->watch(poller));
      if (poller.ready(listener_.get())) {
        hand_over_listener(/*has_callers=*/!poller.ready(listener_.get(), POLLHUP));
      }
      exceeded_ = limiter_->exceeded();
      if (!exceeded_.empty() || must_end(signals) || !answer_requests()) {
        return;
      }
    }
  }

  Value end() {
    Value::Map report = usage();
    // The kernel ends every other process of a pid namespace before it reports the end of its init.
    report.emplace_back("wait_status", init_.kill());
    report.emplace_back("exceeded", exceeded_.empty() ? limiter_->exceeded() : exceeded_);
    limiter_.reset();
    quotas_.clear();
    Value::List made;
    for (const std::string& path : plan_.keep_absent) {
      if (const Expected<bool> renamed = set_aside(path); !renamed || *renamed) {
        made.emplace_back(
            Value::Map{{"path", to_valid_utf8(path)}, {"renamed", static_cast<bool>(renamed)}});
      }
    }
    report.emplace_back("made", std::move(made));
    Value::List seen;
    for (const std::string& path : names_->seen()) {
      seen.emplace_back(to_valid_utf8(path));
    }
    report.emplace_back("seen", std::move(seen));
    return report;
  }

  void answer(std::uint32_t type, const Expected<Value>& value) {
    const Value content =
        value ? *value : Value::Map{{"error", to_valid_utf8(value.error().message)}};
    host_.queue(type, 0, *encode_value(content, kLargestMessage));
    host_.flush();
  }

 private:
  JailFilters filters() const {
    if (plan_.holds_sandbox) {
      return {.alone = kFilterOfSandboxHolder};
    }
    const bool cgroup = limiter_->sees_all_memory();
    const std::string_view plain = cgroup ? kFilterWithCgroup : kFilterWithoutCgroup;
    const std::string_view asking =
        cgroup ? kFilterWithCgroupForDeputy : kFilterWithoutCgroupForDeputy;
    return {plan_.deputy_opens ? asking : plain, plain};
  }

  /// At the first call for the deputy, which most jails never make.
  void hand_over_listener(bool has_callers) {
    Fd listener = std::move(listener_);
    if (!has_callers) {
      return;
    }
    if (Expected<Fd> root = open_file(cat("/proc/", init_.pid(), "/root"), O_PATH)) {
      start_deputy(std::move(listener), *std::move(root), user_);
    }
  }

  /// Returns only on failure.
  Expected<void> become_init(RootSources& sources, int monitor) {
    CLOCHE_TRY(confine_jail(plan_, user_, *limiter_, sources, filters(), monitor));
    if (::close_range(kJailControl, kJailInitProgram, CLOSE_RANGE_CLOEXEC) != 0 ||
        ::close_range(past_extras_, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
      return errno_error("cannot close the monitor's descriptors");
    }
    const std::vector<char*> environment = c_strings(plan_.environment);
    if (!plan_.command.empty()) {
      ::execve(plan_.command[0].c_str(), c_strings(plan_.command).data(), environment.data());
      return errno_error("cannot start ", quote(plan_.command[0]), " in a jail");
    }
    std::array<char*, 2> arguments{init_name_.data(), nullptr};
    ::execveat(kJailInitProgram, "", arguments.data(), environment.data(), AT_EMPTY_PATH);
    return errno_error("cannot start ", init_name_);
  }

  bool must_end(const Fd& signals) const {
    for (signalfd_siginfo signal{}; ::read(signals.get(), &signal, sizeof signal) > 0;) {
      if (signal.ssi_signo != SIGCHLD) {
        return true;
      }
    }
    siginfo_t ended{};
    return ::waitid(P_PID, init_.pid(), &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           ended.si_pid != 0;
  }

  /// False if the host has gone, or wants the end.
  bool answer_requests() {
    for (;;) {
      const auto received = host_.receive();
      if (!received || !*received || (*received)->type == kJailEnd) {
        return received && !*received;
      }
      const Frame& frame = **received;
      answer(frame.type, frame.type == kJailUsage ? Value(usage()) : change(frame));
    }
  }

  Expected<Value> change(const Frame& frame) {
    const Value argument = CLOCHE_TAKE(decode_value(frame.payload, kLargestMessage));
    CLOCHE_TRY(frame.type == kJailAttach
                   ? attach_to_jail(init_.pid(), root_entry_from(argument), user_)
                   : limiter_->raise_memory(static_cast<std::uint64_t>(argument.integer())));
    return Value();
  }

  Value::Map usage() {
    return {{"cpu_ns", limiter_->cpu_time().count()},
            {"peak_memory", limiter_->peak_memory()},
            {"memory_kills", limiter_->memory_kills()}};
  }

  Channel& host_;
  JailPlan plan_;
  std::string init_name_;
  int past_extras_;
  JailUser user_;
  std::string_view exceeded_;
  std::optional<NameWatch> names_;
  Fd listener_;
  // In this order, so that the processes go before their cgroups and their quotas.
  std::vector<std::unique_ptr<ProjectQuota>> quotas_;
  std::unique_ptr<Limiter> limiter_;
  Process init_;
};

Expected<void> run() {
  // The end of a child, and every signal by which this process would be asked to end.
  const Fd signals = CLOCHE_TAKE(watch_signals({SIGCHLD, SIGTERM, SIGINT, SIGHUP}));
  ::signal(SIGPIPE, SIG_IGN);
  // If the host is gone already, the control socket says so.
  if (::prctl(PR_SET_PDEATHSIG, SIGTERM) != 0) {
    return errno_error("cannot tie the monitor to its host");
  }
  Channel host(Fd(kJailControl), kLargestMessage);
  const Frame request = CLOCHE_TAKE(host.receive_until(Clock::now() + std::chrono::minutes(1)));
  Monitor monitor(host, CLOCHE_TAKE(decode_value(request.payload, kLargestMessage)));
  const Expected<Value> started = monitor.start();
  monitor.answer(kJailStart, started);
  CLOCHE_TRY(started);
  monitor.watch(signals);
  monitor.answer(kJailEnd, monitor.end());
  return {};
}

}  // namespace
}  // namespace cloche

int main() { return cloche::run() ? 0 : 1; }
