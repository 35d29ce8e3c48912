#include "session/computer/agent.h"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "base/poller.h"
#include "base/process.h"
#include "base/process_table.h"
#include "cloche/session.h"
#include "session/computer/command_spec.h"
#include "session/guest_files.h"
#include "tiers/native/network.h"

namespace cloche::computer {
namespace {

constexpr std::size_t kMostPortConnections = 256;

/// A process that the host has started for its own ends. It is killed if this goes first.
class Job {
 public:
  Job(Commands& commands, const ByteSink& output) : commands_(commands), output_(output) {}
  Job(const Job&) = delete;
  ~Job() {
    if (started_.events && !wait_status_) {
      commands_.end_with_family(started_.pid, SIGKILL);
    }
  }

  Expected<void> run(CommandSpec spec, const Value& job, const ByteSource& input) {
    spec.directory = "/";
    spec.takes_input = input != nullptr;
    const std::string name = spec.arguments.front();
    started_ = CLOCHE_TAKE(commands_.spawn(std::move(spec), job));
    if (input) {
      const Expected<void> sent = input([this](std::string_view data) { return write(data); });
      // One that has stopped reading has ended or failed, and tells which.
      CLOCHE_TRY(stopped_reading_ ? Expected<void>() : sent);
      (void)commands_.close_input(started_.pid);
    }
    while (!wait_status_) {
      Poller poller;
      poller.watch(started_.events->fd(), POLLIN);
      poller.wait(std::chrono::milliseconds(20));
      CLOCHE_TRY(hear());
    }
    if (*wait_status_ == 0) {
      return {};
    }
    if (!job.is_null() && WIFEXITED(*wait_status_)) {
      const auto code = static_cast<std::uint8_t>(number_after(complaint_, ""));
      return Error{printable(complaint_.substr(complaint_.find(' ') + 1)),
                   code == 0 || code == EPIPE ? EIO : code};
    }
    return Error{cat(name, ' ', describe_wait_status(*wait_status_), complaint_.empty() ? "" : ": ",
                     printable(trim_end(complaint_))),
                 EIO};
  }

 private:
  static constexpr auto kLongestSilence = std::chrono::minutes(10);
  static constexpr std::size_t kLongestComplaint = 1000;

  Expected<void> write(std::string_view data) {
    Expected<void> heard = hear();
    // It must be heard meanwhile, or its complaints would hold it up.
    const auto sent =
        heard ? commands_.send_input(started_.pid, data, [&] { return !(heard = hear()); })
              : Expected<void>();
    const int code = sent ? 0 : sent.error().system_code;
    stopped_reading_ = code == ESRCH || code == EBADF || wait_status_;
    last_active_ = Clock::now();
    return heard ? sent : heard;
  }

  Expected<void> hear() {
    if (Clock::now() >= next_poll_) {
      next_poll_ = Clock::now() + std::chrono::milliseconds(20);
      if (InterruptibleWaits::should_stop()) {
        return Error{"interrupted while waiting for the sandbox", ECANCELED};
      }
    }
    for (const CommandEvent& event : CLOCHE_TAKE(started_.events->take())) {
      if (event.kind == CommandEvent::Kind::kExit) {
        wait_status_ = event.wait_status;
      } else if (event.kind == CommandEvent::Kind::kStderr) {
        complaint_ += event.data.substr(0, kLongestComplaint - complaint_.size());
      } else if (output_) {
        CLOCHE_TRY(output_(event.data));
        last_active_ = Clock::now();
      }
    }
    if (Clock::now() - last_active_ > kLongestSilence) {
      return Error{"the sandbox does not answer", ETIMEDOUT};
    }
    return {};
  }

  Commands& commands_;
  const ByteSink& output_;
  Computer::Started started_;
  Clock::time_point last_active_ = Clock::now();
  Clock::time_point next_poll_ = last_active_;
  std::string complaint_;
  std::optional<int> wait_status_;
  bool stopped_reading_ = false;
};

Expected<void> carry(Commands& commands, const Value& job, const ByteSource& input,
                     const ByteSink& output) {
  return Job(commands, output).run({{"the copy of the files"}}, job, input);
}

}  // namespace

Agent::Agent(std::unique_ptr<AgentSandbox> sandbox, Wakeup wakeup, Options options,
             std::uint64_t largest_frame, AgentLink::KernelListener* kernels)
    : options_(std::move(options)),
      link_(std::move(sandbox), std::move(wakeup), largest_frame, kernels) {
  if (history::is_kept(options_)) {
    link_.hear_proxy(
        [this](std::string_view lines) { history::Recorder(history_, options_).proxied(lines); });
  }
}

Expected<Computer::Started> Agent::spawn(CommandSpec spec) {
  if (!history::is_kept(options_)) {
    return commands_.spawn(std::move(spec));
  }
  const auto recorder = std::make_shared<history::Recorder>(history_, options_);
  recorder->spawned(line_of(spec));
  Expected<Computer::Started> started = commands_.spawn(std::move(spec), {}, recorder);
  // Unless the guest may yet start it, and the link's thread then use the recorder.
  if (!started && recorder.use_count() == 1) {
    recorder->call_ended(started.error());
  }
  return started;
}

Expected<void> Agent::take_over(std::vector<AgentLink::Listener*> others, Value::Map argument,
                                const AgentLink::OnSuccess& on_success) {
  others.insert(others.begin(), &commands_);
  return link_.start(std::move(others), std::move(argument),
                     [this, on_success](const Value& found) {
                       commands_.adopt(found);
                       on_success(found);
                     });
}

Agent::Freeze Agent::freeze() {
  if (const auto held = link_.lock(); held && freezes_++ == 0) {
    link_.send(CLOCHE_FRAME_FREEZE, 1, {});
  }
  return {this, [](Agent* agent) {
            if (const auto held = agent->link_.lock(); held && --agent->freezes_ == 0) {
              agent->link_.send(CLOCHE_FRAME_FREEZE, 0, {});
            }
          }};
}

void Agent::thaw() { link_.send_to_kernels(CLOCHE_FRAME_FREEZE, 0, {}); }

Expected<Fd> Agent::connect(std::uint16_t port) {
  // Whoever may visit the guest's servers must not thereby get to use its hosts and secrets.
  if (port == kProxyPort && GuestNetwork::is_wanted(options_)) {
    return Error{cat("port ", port, " is the sandbox's own proxy"), ECONNREFUSED};
  }
  if (link_.connections() >= kMostPortConnections) {
    return Error{cat("the sandbox has ", kMostPortConnections, " connections already"), EAGAIN};
  }
  return CLOCHE_TAKE(link_.connect("connect", {{"port", port}})).socket;
}

Expected<void> Agent::run(std::vector<std::string> arguments, const ByteSource& input) {
  return Job(commands_, nullptr)
      .run({std::move(arguments), {{"PATH", "/usr/bin:/bin"}, {"TAR_OPTIONS", ""}}}, {}, input);
}

Expected<void> Agent::read_tree(const std::string& path, const ByteSink& out) {
  return carry(commands_, Value::Map{{"kind", "send"}, {"path", path_value(path)}}, nullptr, out);
}

Expected<void> Agent::write_tree(const std::string& path, const std::string& name,
                                 const ByteSource& tree) {
  return carry(
      commands_,
      Value::Map{{"kind", "receive"}, {"path", path_value(path)}, {"name", path_value(name)}}, tree,
      nullptr);
}

Value::List Agent::mount_paths() const {
  Value::List paths;
  for (const Mount& mount : options_.mounts) {
    paths.push_back(path_value(guest_path_of(mount)));
  }
  return paths;
}

Value Agent::own_files_job(std::string_view kind) const {
  return Value::Map{{"kind", kind}, {"path", "/"}, {"mounts", mount_paths()}};
}

Expected<void> Agent::read_own_files(const ByteSink& out) {
  return carry(commands_, own_files_job("send"), nullptr, out);
}

Expected<void> Agent::write_own_files(const ByteSource& tree) {
  return carry(commands_, own_files_job("receive"), tree, nullptr);
}

Expected<void> Agent::track_changes() {
  if (link_.has_second_version()) {
    CLOCHE_TRY(link_.ask("track_changes", Value::Map{{"mounts", mount_paths()}}));
  }
  return {};
}

void Agent::forget_changes() {
  if (const auto held = link_.lock()) {
    (void)link_.tell("forget_changes", Value::Map{});
  }
}

Expected<Agent::Changes> Agent::survey_changes() {
  if (!link_.has_second_version()) {
    return Changes::kUnknown;
  }
  const Value found = CLOCHE_TAKE(link_.ask("survey_changes", Value::Map{}));
  if (found.text() == "none") {
    return Changes::kNone;
  }
  return found.text() == "some" ? Changes::kSome : Changes::kUnknown;
}

Expected<void> Agent::read_changes(const ByteSink& out) {
  return carry(commands_, own_files_job("changes"), nullptr, out);
}

}  // namespace cloche::computer
