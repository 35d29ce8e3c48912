#include "tiers/machine/running_machine.h"

#include <algorithm>
#include <array>

#include "base/crypto.h"
#include "base/errors.h"
#include "images/image.h"
#include "policy/traits.h"
#include "tiers/machine/channel_mounts.h"
#include "tiers/machine/guest_jobs.h"
#include "tiers/machine/processor.h"
#include "tiers/machine/templates.h"
#include "tiers/native/network.h"
#include "tiers/native/programs.h"
#include "tiers/native/requests.h"

namespace cloche {
namespace {

using Running = std::unique_ptr<RunningMachine>;

const MachineMaker& maker_of(Tier tier) { return tier == Tier::kVm ? vm_maker() : gvisor_maker(); }

Value now_in_nanoseconds() {
  return Duration(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// Whether a kernel that was started before the session's options were known would do.
bool suits_early_kernel(const Options& options) {
  constexpr std::array kReadAtStart{"PYTHON", "IPYTHON", "NODE_",   "UV_", "LD_",
                                    "LC_",    "LANG",    "MALLOC_", "TZ",  "HOME"};
  for (const auto& variable : options.env) {
    if (std::ranges::any_of(kReadAtStart,
                            [&](const char* name) { return variable.first.starts_with(name); })) {
      return false;
    }
  }
  // Node learns of the proxy only as it starts.
  return options.preload.empty() && !hides_work_folder(options.mounts) &&
         (options.language == Language::kPython ||
          (is_javascript(options.language) && !GuestNetwork::is_wanted(options)));
}

}  // namespace

Options hardware_of(const Options& options) {
  return {.tier = options.tier,
          .memory = options.memory,
          .disk = options.disk,
          .processes = options.processes,
          .state_dir = options.state_dir,
          .image = options.image,
          .accel = options.accel};
}

/// Brings machines up for one set of options.
class RunningMachine::Launch {
 public:
  static Expected<Launch> plan(Options options, bool trusted_with_index) {
    CLOCHE_TRY(check_processor_for(options.tier));
    Launch launch;
    if (GuestNetwork::is_wanted(options)) {
      launch.network_ = CLOCHE_TAKE(GuestNetwork::plan(options, trusted_with_index));
      const std::vector<Mount>& folders = launch.network_->folders();
      options.mounts.insert(options.mounts.end(), folders.begin(), folders.end());
    }
    launch.options_ = std::move(options);
    return launch;
  }

  Expected<Running> fresh() const {
    // This comes first, so that a host that cannot run the tier does not build an image for it.
    const std::string hardware = CLOCHE_TAKE(maker_of(options_.tier).identity(options_));
    const Image image = CLOCHE_TAKE(find_image(options_));
    if (hardware.empty()) {
      return bring_up(nullptr, image);
    }
    const bool early = suits_early_kernel(options_);
    const Language kernel =
        is_javascript(options_.language) ? Language::kJavaScript : Language::kPython;
    const std::string identity = cat(name_of(options_.tier), ' ', hardware, ' ', image.disk.id, ' ',
                                     early ? name_of(kernel) : "");
    const auto make = [&]() -> Expected<std::shared_ptr<const SavedMachine>> {
      Options bare = hardware_of(options_);
      bare.language = kernel;
      const Running first = CLOCHE_TAKE(CLOCHE_TAKE(plan(bare, false)).bring_up(nullptr, image));
      if (early) {
        CLOCHE_TRY(first->go_on());
        CLOCHE_TRY(first->start_kernel(bare));
        CLOCHE_TRY(first->hold({}));
      }
      return first->save();
    };
    auto running = restore(*CLOCHE_TAKE(provide_template(identity, options_, make)));
    if (!running && running.error().system_code == EPIPE) {
      discard_template(identity, options_);
      running = restore(*CLOCHE_TAKE(provide_template(identity, options_, make)));
    }
    if (running) {
      (*running)->has_kernel_ = early;
    }
    return running;
  }

  Expected<Running> restore(const SavedMachine& from) const {
    if (from.tier != options_.tier) {
      return fail("the machine was saved in the ", name_of(from.tier), " tier, not in the ",
                  name_of(options_.tier), " tier");
    }
    return bring_up(&from, {});
  }

 private:
  Expected<Running> bring_up(const SavedMachine* from, const Image& image) const {
    const MachineMaker& maker = maker_of(options_.tier);
    std::pair<Fd, Fd> ends = CLOCHE_TAKE(socket_pair());
    std::optional<GuestNetwork> network = network_;
    std::optional<Proxy> proxy;
    if (network) {
      proxy = CLOCHE_TAKE(network->start(options_, ends.first));
    } else if (!maker.shows_mounts() && !options_.mounts.empty()) {
      proxy = CLOCHE_TAKE(Proxy::start(options_, Proxy::Serves::kMountsAlone, ends.first));
    }
    Environment environment = session_environment();
    overlay(environment, network ? network->environment() : Environment());
    overlay(environment, options_.env);
    overlay(environment, proxy ? proxy->placeholders : Environment());

    auto machine =
        CLOCHE_TAKE(from != nullptr ? maker.restore(options_, *from, std::move(ends.second))
                                    : maker.boot(options_, image.disk, std::move(ends.second)));
    Running running(new RunningMachine(std::move(proxy), std::move(machine),
                                       Channel(std::move(ends.first), options_.max_message)));
    running->contents_ = from != nullptr
                             ? from->contents
                             : Value::Map{{"python", image.python}, {"node", image.node}};
    running->environment_ = environment;
    environment.insert(image.environment.begin(), image.environment.end());
    Expected<void> ready = from != nullptr ? Expected<void>() : running->hold({});
    ready = ready ? wake(running->channel_, environment, network) : ready;
    if (!ready) {
      return running->explain(
          from != nullptr ? "cannot restore the machine" : "cannot boot the machine",
          ready.error());
    }
    return running;
  }

  Expected<void> wake(Channel& agent, const Environment& environment,
                      const std::optional<GuestNetwork>& network) const {
    Value::Map argument{{"env", to_value(environment)}};
    // gVisor has neither a clock nor a pool of entropy of its own.
    if (options_.tier == Tier::kVm) {
      argument.emplace_back("entropy", Value::Bytes{random_hex(64)});
      argument.emplace_back("time_ns", now_in_nanoseconds());
    }
    CLOCHE_TRY(ask_agent(agent, "wake", std::move(argument), job_deadline()));
    if (options_.tier == Tier::kVm) {
      // The first answer may have been long in coming, and the time is that much out of date.
      CLOCHE_TRY(ask_agent(agent, "refresh", Value::Map{{"time_ns", now_in_nanoseconds()}},
                           job_deadline()));
    }
    if (network) {
      for (const auto& [path, content] : network->files()) {
        CLOCHE_TRY(files_of(agent).replace(path, content));
      }
      CLOCHE_TRY(ask_agent(agent, "listen", Value::Map{{"port", kProxyPort}}, job_deadline()));
    }
    if (!maker_of(options_.tier).shows_mounts()) {
      CLOCHE_TRY(show_mounts(agent, options_, job_deadline()));
    }
    return {};
  }

  /// Its mounts include the network's folders.
  Options options_;
  std::optional<GuestNetwork> network_;
};

RunningMachine::RunningMachine(std::optional<Proxy> proxy, std::unique_ptr<Machine> machine,
                               Channel channel)
    : proxy_(std::move(proxy)), machine_(std::move(machine)), channel_(std::move(channel)) {}

Expected<Running> RunningMachine::start(const Options& options, bool trusted_with_index) {
  return CLOCHE_TAKE(Launch::plan(options, trusted_with_index)).fresh();
}

Expected<Running> RunningMachine::restore(const Options& options, const SavedMachine& from) {
  return CLOCHE_TAKE(Launch::plan(options, false)).restore(from);
}

Error RunningMachine::explain(std::string_view what, const Error& error) {
  const Death death = machine_->kill();
  const bool died = error.system_code == EPIPE || death.status == Status::kOutOfMemory;
  return {cat(what, ": ", died ? death.message : error.message), error.system_code};
}

void RunningMachine::note_packages(const std::string& name) {
  contents_ =
      Value::Map{{"python", contents_["python"]}, {"node", contents_["node"]}, {"packages", name}};
}

Expected<Value> RunningMachine::kernel_command(Language language) const {
  const bool node = is_javascript(language);
  const std::string program(contents_[node ? "node" : "python"].text());
  if (program.empty() && !is_shell(language)) {
    return fail("the image has no ", node ? "Node" : "Python of 3.11 or later with IPython",
                "; use one that has, or the language bash");
  }
  return cloche::kernel_command(language, program);
}

Expected<void> RunningMachine::start_kernel(const Options& options) {
  if (std::exchange(has_kernel_, true)) {
    return {};
  }
  const Value kernel =
      Value::Map{{"arguments", CLOCHE_TAKE(kernel_command(options.language))},
                 {"cells", !options.scripts_only},
                 {"preload", Value::List(options.preload.begin(), options.preload.end())}};
  if (const auto ready = ask_agent(channel_, "start", kernel, job_deadline()); !ready) {
    return explain(cat("cannot start the ", name_of(options.language), " kernel"), ready.error());
  }
  return {};
}

Expected<void> RunningMachine::hold(const MachineSandbox::Unread& unread) {
  channel_.queue(CLOCHE_FRAME_HOLD, 1, {});
  for (const Clock::time_point deadline = job_deadline(); Clock::now() < deadline;) {
    Frame frame = CLOCHE_TAKE(channel_.receive_until(deadline));
    if (frame.type == CLOCHE_FRAME_HOLD) {
      return {};
    }
    if (!unread) {
      return fail("the guest sent a frame of type ", frame.type, " out of turn");
    }
    CLOCHE_TRY(unread(std::move(frame)));
  }
  return fail("the guest would not fall still");
}

Expected<std::shared_ptr<const SavedMachine>> RunningMachine::save() {
  SavedMachine saved = CLOCHE_TAKE(machine_->save());
  saved.contents = contents_;
  clock_lags_ = saved.tier == Tier::kVm;
  return std::make_shared<const SavedMachine>(std::move(saved));
}

Expected<void> RunningMachine::go_on() {
  if (std::exchange(clock_lags_, false)) {
    CLOCHE_TRY(ask_agent(channel_, "refresh", Value::Map{{"time_ns", now_in_nanoseconds()}},
                         job_deadline()));
  }
  channel_.queue(CLOCHE_FRAME_HOLD, 0, {});
  channel_.flush();
  return {};
}

}  // namespace cloche
