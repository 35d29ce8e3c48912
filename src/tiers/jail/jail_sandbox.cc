#include "tiers/jail/jail_sandbox.h"

#include <algorithm>

#include "base/errors.h"
#include "base/path_text.h"
#include "policy/traits.h"
#include "tiers/jail/layers.h"
#include "tiers/jail/system_root.h"
#include "tiers/native/agent_sandbox.h"
#include "tiers/native/requests.h"

namespace cloche {
namespace {

using Kind = RootEntry::Kind;

/// Imports that are asked for may be slow, and the machine busy.
constexpr auto kLongestStart = std::chrono::minutes(2);

class RunningJail final : public JailSandbox {
 public:
  explicit RunningJail(AgentJail running) : running_(std::move(running)) {}

  Channel& channel() override { return running_.channel; }
  Death kill() override { return running_.jail->end().death; }

  Duration cpu_time() override { return running_.jail->usage().cpu; }
  void fill_usage(Usage& usage) override {
    usage.peak_memory_bytes = running_.jail->usage().peak_memory;
  }

  int proxy_reports() const override {
    return running_.proxy ? running_.proxy->reports.read.get() : -1;
  }
  std::uint64_t memory_kills() override { return running_.jail->usage().memory_kills; }

  Expected<void> attach(const RootEntry& entry) override { return running_.jail->attach(entry); }

 private:
  AgentJail running_;
};

/// A bash session gets the kernel's Python only if it may want pip, since that takes a download.
bool uses_python(const Options& options) {
  return options.language == Language::kPython ||
         (is_shell(options.language) && (!options.packages.empty() || !options.image.empty() ||
                                         std::ranges::count(options.allow_hosts, "@pip") > 0));
}

Expected<Interpreter> interpreter_for(const Options& options) {
  if (options.language == Language::kMicroPython) {
    return fail("MicroPython runs in the wasm tier alone; the jail tier has CPython");
  }
  if (is_javascript(options.language)) {
    return find_node();
  }
  return uses_python(options) ? find_python() : Interpreter{};
}

Expected<AgentJail::Launch> plan_session(const Options& options, const Interpreter& interpreter,
                                         bool is_python) {
  AgentJail::Launch launch = CLOCHE_TAKE(launch_for(options, interpreter));
  launch.plan.outlasts_memory_kills = true;
  launch.plan.disk = disk_within_memory(launch.plan);
  std::vector<RootEntry>& root = launch.plan.root;
  if (is_python) {
    std::ranges::move(CLOCHE_TAKE(python_layers(interpreter, options)), std::back_inserter(root));
  }
  // The place is kept even if it is empty, for a later `install`.
  root.push_back({Kind::kFolder, std::string(kGuestPackages)});
  if (!options.packages.empty()) {
    root.back() = CLOCHE_TAKE(package_layer(options));
  }
  if (is_javascript(options.language)) {
    root.push_back({Kind::kLink, "/node_modules", cat(kGuestPackages, "/node_modules")});
  }
  for (const Mount& mount : options.mounts) {
    root.push_back(CLOCHE_TAKE(entry_for(mount, launch.plan.directory, options)));
  }
  return launch;
}

}  // namespace

Expected<std::unique_ptr<AgentSandbox>> start_jail_sandbox(const Options& options) {
  const Interpreter interpreter = CLOCHE_TAKE(interpreter_for(options));
  AgentJail::Launch launch = CLOCHE_TAKE(plan_session(options, interpreter, uses_python(options)));
  AgentJail running = CLOCHE_TAKE(AgentJail::start(std::move(launch), options));
  const Value kernel =
      Value::Map{{"arguments", kernel_command(options.language, interpreter.program)},
                 {"env", to_value(running.environment)},
                 {"cells", !options.scripts_only},
                 {"preload", Value::List(options.preload.begin(), options.preload.end())}};
  const auto ready = ask_agent(running.channel, "start", kernel, Clock::now() + kLongestStart);
  if (!ready) {
    const Death& death = running.jail->end().death;
    const bool died = ready.error().system_code == EPIPE || death.status == Status::kOutOfMemory;
    return fail("cannot start the ", name_of(options.language),
                " kernel: ", died ? death.message : ready.error().message);
  }
  return std::make_unique<RunningJail>(std::move(running));
}

Expected<BareJail> start_bare_jail(const Options& options) {
  CLOCHE_TRY(interpreter_for(options));
  const Expected<Interpreter> python = find_python();
  const Expected<Interpreter> node = find_node();
  AgentJail::Launch launch = CLOCHE_TAKE(
      plan_session(options, python ? *python : Interpreter{}, static_cast<bool>(python)));
  if (node && !node->entries.empty()) {
    std::vector<RootEntry>& root = launch.plan.root;
    root.insert(root.end(), node->entries.begin(), node->entries.end());
    launch.environment["PATH"].insert(0, parent_of(node->program) + ':');
  }
  AgentJail running = CLOCHE_TAKE(AgentJail::start(std::move(launch), options));
  const auto program_of = [](const Expected<Interpreter>& found) -> Expected<std::string> {
    CLOCHE_TRY(found);
    return found->program;
  };
  Environment environment = running.environment;
  return BareJail{std::make_unique<RunningJail>(std::move(running)), std::move(environment),
                  program_of(python), program_of(node)};
}

}  // namespace cloche
