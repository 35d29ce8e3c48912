// The computer of the tiers whose guest is the agent.
#include <sys/stat.h>

#include <algorithm>

#include "base/contained.h"
#include "base/errors.h"
#include "policy/traits.h"
#include "session/computer/agent.h"
#include "session/computer/contexts.h"
#include "session/computer/file_changes.h"
#include "session/computer/kinds.h"
#include "session/computer/native_guest.h"
#include "session/computer/paths.h"
#include "session/computer/watches.h"
#include "session/open_grants.h"
#include "tiers/machine/packing.h"
#include "wire/value_codec.h"

namespace cloche::computer {
namespace {

std::uint64_t size_on_disk(const SavedMachine& saved) {
  std::uint64_t bytes = 0;
  for (const auto& [name, file] : saved.files) {
    struct stat status{};
    bytes += ::fstat(file.get(), &status) == 0 ? status.st_blocks * S_BLKSIZE : 0;
  }
  return bytes;
}

using ProvideGuest = std::function<Expected<NativeGuest>(const Options&)>;
Expected<std::shared_ptr<Computer>> computer_on(const ProvideGuest& provide, Options options,
                                                const SavedComputer* from);

class NativeComputer final : public Computer {
 public:
  NativeComputer(Options options, NativeGuest guest, Wakeup wakeup, Broker broker,
                 Value configuration)
      : Computer(options),
        options_(std::move(options)),
        kernels_(std::move(guest.kernels)),
        agent_(std::move(guest.sandbox), std::move(wakeup), options_),
        contexts_(link_, options_, std::move(broker), std::move(configuration),
                  [this](Language of) { return kernels_.at(of); }) {}
  ~NativeComputer() override { link_.close(); }

  Expected<void> take_over(const Environment& environment, const SavedComputer* from) {
    const bool afresh = from != nullptr && !from->has_memory;
    // A machine that was tracking its changes goes on with that, since to begin takes long.
    CLOCHE_TRY(agent_.take_over(
        {&watches_}, {{"env", to_value(environment)}, {"afresh", afresh}, {"tracks_changes", true}},
        [this](const Value& found) { contexts_.adopt(found); }));
    agent_.thaw();
    if (from == nullptr) {
      return change("make_directory", kHome);
    }
    if (!traits_of(options_.tier).saves_memory) {
      SavedJail saved = CLOCHE_TAKE(SavedJail::read(from->content));
      CLOCHE_TRY(saved.restore_files(agent_));
      contexts_.restore(std::move(saved));
    }
    return {};
  }

  Expected<void> replay(std::span<const std::string> progress) {
    return apply_changes(agent_, join(progress, ""));
  }

  Expected<Started> spawn(CommandSpec spec) override {
    Started started = CLOCHE_TAKE(agent_.spawn(std::move(spec)));
    return Started{started.pid, acknowledging(std::move(started.events))};
  }
  Expected<std::unique_ptr<Feed<CommandEvent>>> attach(std::uint32_t pid) override {
    return acknowledging(CLOCHE_TAKE(commands_.attach(pid)));
  }
  Expected<std::vector<RunningCommand>> commands() override { return commands_.list(); }
  Expected<void> send_input(std::uint32_t pid, std::string_view data,
                            const std::function<bool()>& give_up) override {
    return commands_.send_input(pid, data, give_up);
  }
  Expected<void> close_input(std::uint32_t pid) override { return commands_.close_input(pid); }
  Expected<void> signal(std::uint32_t pid, int number) override {
    return commands_.signal(pid, number);
  }
  Expected<void> resize(std::uint32_t pid, TerminalSize size) override {
    return commands_.resize(pid, size);
  }

  Expected<std::unique_ptr<Feed<FileEvent>>> watch(std::string_view path, bool recursive) override {
    return watches_.watch(path, recursive);
  }

  Expected<Fd> connect(std::uint16_t port) override { return agent_.connect(port); }

  Expected<Context> open_context(Language language, std::string_view directory) override {
    return contexts_.open(language, directory);
  }
  Expected<Context> default_context(Language language) override {
    CLOCHE_TRY(link_.lock());
    return contexts_.open_default(language);
  }
  Expected<std::vector<Context>> contexts() override {
    CLOCHE_TRY(link_.lock());
    return contexts_.list();
  }
  Expected<void> close_context(std::string_view id) override { return contexts_.reset(id, true); }
  Expected<void> restart_context(std::string_view id) override {
    return contexts_.reset(id, false);
  }
  Expected<Result> execute(std::string_view context, const Cell& cell) override {
    Expected<Result> result = contexts_.execute(context, cell);
    acknowledge();
    return result;
  }

  Expected<void> track_progress() override {
    return link_.has_second_version() ? agent_.track_changes()
                                      : Error{"its agent is of the first release", ENOTSUP};
  }
  Expected<std::optional<std::vector<Progress>>> take_progress(std::uint64_t room) override {
    std::optional<std::string> changes = CLOCHE_TAKE(collect_changes(agent_, room));
    if (!changes) {
      return std::nullopt;
    }
    std::vector<Progress> progress;
    if (!changes->empty()) {
      progress.push_back({*std::move(changes)});
    }
    return progress;
  }

  Expected<std::string> save(bool memory, const MakeRoom& make_room) override {
    std::string bytes = snapshot_header(options_.tier, memory);
    const Expected<void> saved =
        contained([&] { return append_content(bytes, memory, make_room); });
    if (!saved) {
      return Error{"cannot save the sandbox: " + saved.error().message, saved.error().system_code};
    }
    return bytes;
  }

  Thaw suspend() override {
    if (traits_of(options_.tier).saves_memory) {
      return Computer::suspend();
    }
    // Once the link has let go of the guest, the end of this does not reach it. The answer to the
    // request shows that the guest has heard.
    const Agent::Freeze still = agent_.freeze();
    const auto guest = std::make_shared<NativeGuest>(
        NativeGuest{link_.ask("usage", Value::Map{}) ? link_.release() : nullptr, {}, kernels_});
    link_.close();
    if (!guest->sandbox) {
      return nullptr;
    }
    return [guest, options = options_] {
      return computer_on([&](const Options& /*same*/) { return std::move(*guest); }, options,
                         nullptr);
    };
  }

  Expected<ComputerUsage> usage() override {
    const Value inside = CLOCHE_TAKE(link_.ask("usage", Value::Map{}));
    const auto figure = [&](std::string_view key, std::uint64_t limit) {
      return std::min<std::uint64_t>(std::max<std::int64_t>(inside[key].integer(), 0), limit);
    };
    return ComputerUsage{link_.cpu_time(), figure("memory", *options_.memory),
                         figure("disk", *options_.disk)};
  }
  const Options& options() const override { return options_; }
  bool is_running() const override { return link_.is_running(); }
  void close() override { link_.close(); }

 private:
  Expected<Value> ask(std::string_view operation, Value argument) override {
    return link_.ask(operation, std::move(argument));
  }

  Expected<void> append_content(std::string& bytes, bool memory, const MakeRoom& make_room) {
    std::unique_lock one_at_a_time(saving_);
    if (!traits_of(options_.tier).saves_memory) {
      // Only the guest knows how much will come, and text that grows is held twice as it moves.
      JailSaver saver(agent_, bytes,
                      [&] { make_room(2 * (memory ? *options_.memory : *options_.disk)); });
      if (memory) {
        contexts_.save(saver);
      }
      return saver.finish(/*names_processes=*/memory);
    }
    // So a restored machine waits until it is taken over.
    Agent::Freeze still = agent_.freeze();
    const auto saved = CLOCHE_TAKE(save_machine(link_));
    still.reset();
    one_at_a_time.unlock();
    // Text that grows is held twice as it moves.
    make_room(2 * size_on_disk(*saved));
    CLOCHE_TRY(link_.lock());
    std::string packed = CLOCHE_TAKE(pack_machine(*saved, options_));
    bytes = std::move(packed.insert(0, bytes));
    return {};
  }

  const Options options_;
  const std::map<Language, Expected<Value>> kernels_;
  Agent agent_;
  AgentLink& link_ = agent_.link();
  Commands& commands_ = agent_.commands();
  Watches watches_{link_};
  Contexts contexts_;
  std::mutex saving_;
};

Expected<std::shared_ptr<Computer>> computer_on(const ProvideGuest& provide, Options options,
                                                const SavedComputer* from) {
  Broker broker = CLOCHE_TAKE(open_grants(options));
  Value configuration = CLOCHE_TAKE(decode_value(broker.configuration(), options.max_message));
  Wakeup wakeup = CLOCHE_TAKE(Wakeup::create());
  NativeGuest guest = CLOCHE_TAKE(provide(options));
  Environment environment = std::move(guest.environment);
  environment["HOME"] = kHome;
  for (const auto& [name, value] : configuration["env"].entries()) {
    environment[std::string(name.text())] = value.text();
  }
  auto computer =
      std::make_shared<NativeComputer>(std::move(options), std::move(guest), std::move(wakeup),
                                       std::move(broker), std::move(configuration));
  CLOCHE_TRY(computer->take_over(environment, from));
  return computer;
}

}  // namespace

Expected<std::shared_ptr<Computer>> start_native_computer(Options options,
                                                          const SavedComputer* from,
                                                          std::span<const std::string> progress) {
  std::shared_ptr<Computer> computer = CLOCHE_TAKE(
      computer_on([from](const Options& granted) { return NativeGuest::start(granted, from); },
                  std::move(options), from));
  CLOCHE_TRY(static_cast<NativeComputer&>(*computer).replay(progress));
  return computer;
}

}  // namespace cloche::computer
