#include "tiers/machine/machine_sandbox.h"

#include <algorithm>

#include "base/errors.h"
#include "tiers/machine/guest_jobs.h"
#include "tiers/machine/packages.h"
#include "tiers/machine/running_machine.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

using Saved = Expected<std::shared_ptr<const SavedMachine>>;

class HostedMachine final : public MachineSandbox {
 public:
  HostedMachine(Options options, std::unique_ptr<RunningMachine> running)
      : options_(std::move(options)), running_(std::move(running)) {}

  Channel& channel() override { return running_->channel(); }

  void send(std::uint32_t type, std::uint32_t id, std::string_view payload) override {
    if (type != CLOCHE_FRAME_CONFIGURE) {
      channel().queue(type, id, payload);
      return;
    }
    // What cannot be encoded is sent empty, which ends the agent.
    const Expected<std::string> settings = with_environment(payload);
    channel().queue(type, id, settings ? *settings : "");
  }

  Death kill() override {
    const Death death = running_->machine().kill();
    return verdict_.value_or(death);
  }

  Duration cpu_time() override { return earlier_.cpu + running_->machine().usage().cpu; }
  void fill_usage(Usage& usage) override {
    usage.peak_memory_bytes =
        std::max(earlier_.peak_memory, running_->machine().usage().peak_memory);
  }

  int proxy_reports() const override { return running_->proxy_reports(); }
  std::uint64_t memory_to_guard() const override {
    // The agent needs a moment to notice, and gVisor a little memory of its own.
    constexpr std::uint64_t kMargin = 16;
    // An idle kernel would fill a small limit, so that also gets what gVisor leaves of its own.
    constexpr std::uint64_t kSmall = 128 << 20;
    constexpr std::uint64_t kLeftByGvisor = 24 << 20;
    const std::uint64_t limit = *options_.memory;
    return options_.tier == Tier::kGvisor
               ? std::max(limit - (limit / kMargin), std::min(limit + kLeftByGvisor, kSmall))
               : 0;
  }

  void note_packages(const std::string& archive) override { running_->note_packages(archive); }

  /// Before anything else uses the channel.
  Expected<void> add_packages() {
    const std::string archive = CLOCHE_TAKE(provide_package_archive(options_));
    if (running_->contents()["packages"].text() != name_of_package_archive(archive)) {
      CLOCHE_TRY(unpack_package_archive(
          files_of(channel()), std::bind_front(run_in_guest, std::ref(channel())), archive));
      note_packages(name_of_package_archive(archive));
    }
    return {};
  }

  Saved save(const Unread& unread) override {
    Saved saved = save_last(unread);
    if (const Expected<void> going = saved ? go_on(**saved) : Expected<void>(); !going) {
      return give_up("the machine did not go on after it was saved", going.error());
    }
    return saved;
  }

  Saved save_last(const Unread& unread) override {
    if (const Expected<void> held = running_->hold(unread); !held) {
      return give_up("cannot save the machine", held.error());
    }
    Saved saved = running_->save();
    if (!saved) {
      // If it has ended after all, the next call finds that out.
      static_cast<void>(running_->go_on());
    }
    return saved;
  }

  Expected<Value> kernel_command(Language language) const override {
    return running_->kernel_command(language);
  }

  /// For a fresh machine.
  Expected<void> start_kernel() {
    CLOCHE_TRY(running_->start_kernel(options_));
    const Value least =
        Value::Map{{"max_message", options_.max_message}, {"max_text", options_.max_output}};
    send(CLOCHE_FRAME_CONFIGURE, 0, CLOCHE_TAKE(encode_value(least, options_.max_message)));
    return {};
  }

 private:
  /// A kernel that ran before this machine's network was known learns of it in its settings.
  Expected<std::string> with_environment(std::string_view payload) const {
    const Value settings = CLOCHE_TAKE(decode_value(payload, UINT32_MAX));
    Environment environment = running_->environment();
    for (const auto& [name, value] : settings["env"].entries()) {
      environment[std::string(name.text())] = value.text();
    }
    Value::Map merged = settings.entries();
    std::erase_if(merged, [](const auto& entry) { return entry.first.text() == "env"; });
    merged.emplace_back("env", to_value(environment));
    return encode_value(merged, UINT32_MAX);
  }

  Expected<void> go_on(const SavedMachine& saved) {
    if (!running_->machine().survives_save()) {
      auto next = RunningMachine::restore(options_, saved);
      if (!next) {
        // Without its code, which would have the end of the old machine taken for the cause.
        return fail(next.error().message);
      }
      const Machine::Usage used = running_->machine().usage();
      earlier_ = {earlier_.cpu + used.cpu, std::max(earlier_.peak_memory, used.peak_memory)};
      running_ = *std::move(next);
    }
    return running_->go_on();
  }

  Error give_up(std::string_view what, const Error& error) {
    const Death death = running_->machine().kill();
    verdict_ = error.system_code == EPIPE ? death : Death{.message = error.message};
    return fail(what, ": ", verdict_->message);
  }

  Options options_;
  std::unique_ptr<RunningMachine> running_;
  /// What its earlier lives used, in a tier where a save ends one.
  Machine::Usage earlier_;
  /// Why the host ended it.
  std::optional<Death> verdict_;
};

}  // namespace

Expected<std::unique_ptr<MachineSandbox>> MachineSandbox::start(const Options& options,
                                                                const SavedMachine* from) {
  if (options.language == Language::kMicroPython) {
    return fail("MicroPython runs in the wasm tier alone; the ", name_of(options.tier),
                " tier has CPython");
  }
  auto running = CLOCHE_TAKE(from != nullptr ? RunningMachine::restore(options, *from)
                                             : RunningMachine::start(options));
  CLOCHE_TRY(running->go_on());
  auto sandbox = std::make_unique<HostedMachine>(options, std::move(running));
  if (!options.packages.empty()) {
    CLOCHE_TRY(sandbox->add_packages());
  }
  if (from == nullptr) {
    CLOCHE_TRY(sandbox->start_kernel());
  }
  return std::unique_ptr<MachineSandbox>(std::move(sandbox));
}

}  // namespace cloche
