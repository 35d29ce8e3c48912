// The computer of the wasm tier: one session, which is its files and its one context.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>

#include "base/contained.h"
#include "base/errors.h"
#include "policy/traits.h"
#include "session/call/outcome.h"
#include "session/computer/command_spec.h"
#include "session/computer/kinds.h"
#include "session/computer/paths.h"
#include "session/core.h"
#include "session/guest_files.h"
#include "session/store/journal_steps.h"
#include "session/store/snapshot.h"

namespace cloche::computer {
namespace {

using Core = Session::Core;

/// There is no other, so it needs no more of a name, and keeps this one through a snapshot.
constexpr std::string_view kContext = "default";

Error unsupported(std::string_view what) {
  return {cat("the wasm tier has no ", what, "; use the jail, gvisor or vm tier"), ENOTSUP};
}

Error ended() { return {"the sandbox has ended", EPIPE}; }

/// Null if there is none. A guest displays a cell's value only if that has more forms than its
/// text, after what the cell displayed itself and before the figures that it left open.
const Value* display_of_value(const Result& result) {
  const auto found =
      std::find_if(result.displays.rbegin(), result.displays.rend(), [&](const Value& bundle) {
        return bundle.entries().size() > 1 && result.text == bundle["text/plain"].text();
      });
  return found != result.displays.rend() ? &*found : nullptr;
}

class WasmComputer final : public Computer {
 public:
  static Expected<std::shared_ptr<WasmComputer>> open(const Options& options,
                                                      std::optional<SessionState> state = {}) {
    const bool fresh = !state;
    Options granted = options;
    granted.env.emplace("HOME", kHome);
    auto core = CLOCHE_TAKE(Core::open(granted, Core::Life::kLasting, std::move(state)));
    auto computer = std::make_shared<WasmComputer>(std::move(granted), std::move(core));
    CLOCHE_TRY(fresh ? computer->change("make_home", kHome) : Expected<void>());
    return computer;
  }
  WasmComputer(Options options, std::shared_ptr<Core> core)
      : Computer(options), options_(std::move(options)), core_(std::move(core)) {}
  ~WasmComputer() override { close(); }

  Expected<Started> spawn(CommandSpec /*spec*/) override { return unsupported("commands"); }
  Expected<std::unique_ptr<Feed<CommandEvent>>> attach(std::uint32_t /*pid*/) override {
    return unsupported("commands");
  }
  Expected<std::vector<RunningCommand>> commands() override { return unsupported("commands"); }
  Expected<void> send_input(std::uint32_t /*pid*/, std::string_view /*data*/,
                            const std::function<bool()>& /*give_up*/) override {
    return unsupported("commands");
  }
  Expected<void> close_input(std::uint32_t /*pid*/) override { return unsupported("commands"); }
  Expected<void> signal(std::uint32_t /*pid*/, int /*number*/) override {
    return unsupported("commands");
  }
  Expected<void> resize(std::uint32_t /*pid*/, TerminalSize /*size*/) override {
    return unsupported("terminals");
  }
  Expected<std::unique_ptr<Feed<FileEvent>>> watch(std::string_view /*path*/,
                                                   bool /*recursive*/) override {
    return unsupported("way to watch files");
  }
  Expected<Fd> connect(std::uint16_t /*port*/) override { return unsupported("ports"); }

  Expected<Context> open_context(Language /*language*/, std::string_view /*directory*/) override {
    return unsupported("contexts beside the default one");
  }
  Expected<Context> default_context(Language language) override {
    const Language own = options_.language;
    if (language != own && !(language == Language::kPython && own == Language::kMicroPython) &&
        !(is_javascript(language) && own == Language::kTypeScript)) {
      return unsupported(cat(name_of(language), " beside a sandbox's ", name_of(own)));
    }
    return CLOCHE_TAKE(contexts()).front();
  }
  Expected<std::vector<Context>> contexts() override {
    CLOCHE_TRY(find(kContext));
    return std::vector<Context>{{std::string(kContext), options_.language, std::string(kHome)}};
  }
  /// The default context starts again on first use, so to close it is to restart it.
  Expected<void> close_context(std::string_view id) override { return restart_context(id); }
  Expected<void> restart_context(std::string_view id) override {
    CLOCHE_TRY(find(id));
    CLOCHE_TRY(restart());
    acknowledge();
    return {};
  }
  Expected<void> restart() {
    ++restarts_;
    const Turns::Turn turn = turns_.take(nullptr);
    const std::shared_ptr<WasmComputer> fresh = CLOCHE_TAKE(copy_files());
    const std::lock_guard lock(mutex_);
    if (closed_) {
      return ended();
    }
    std::swap(core_, fresh->core_);
    cells_ = 0;
    steps_ = {};
    has_unnoted_change_ = true;
    return {};
  }

  Expected<Result> execute(std::string_view context, const Cell& cell) override {
    Expected<Result> result = run(context, cell);
    acknowledge();
    return result;
  }
  Expected<Result> run(std::string_view context, const Cell& cell) {
    CLOCHE_TRY(find(context));
    CLOCHE_TRY(check_variables(cell.env));
    RunOptions call = cell.options;
    call.should_interrupt = [&, before = restarts_.load()] {
      return restarts_ != before ||
             (cell.options.should_interrupt && cell.options.should_interrupt());
    };
    const Turns::Turn turn = turns_.take(call.should_interrupt);
    if (!turn) {
      return result_without_running(Status::kInterrupted, options_);
    }
    std::map<std::string, std::string> env = cell.env;
    env.insert(options_.env.begin(), options_.env.end());
    CLOCHE_TRY(unless_closed(core_->set_env(std::move(env))));
    if (++cells_; cell.on_start) {
      cell.on_start(cells_);
    }
    Result result = CLOCHE_TAKE(unless_closed(core_->run(cell.code, call)));
    if (result.state == State::kLost) {
      // Not through `change`, which would acknowledge it with the turn held.
      CLOCHE_TRY(ask("make_home", Value::Map{{"path", kHome}}));
    }
    // Now, since the next cell may keep the turn for long.
    note_progress();
    cpu_ns_ += std::llround(result.usage.cpu_ms * 1e6);
    memory_ = result.usage.peak_memory_bytes;
    const Value* const of_value = display_of_value(result);
    for (const Value& bundle : result.displays) {
      if (cell.on_display) {
        cell.on_display(bundle, &bundle == of_value);
      }
    }
    return result;
  }

  Expected<std::string> save(bool memory, const MakeRoom& make_room) override {
    const Turns::Turn turn = turns_.take(nullptr);
    // The guest's memory is held packed, and again as that is joined; a copy adds its own history.
    make_room((memory ? 2 : 3) * *options_.memory);
    const std::shared_ptr<WasmComputer> copy = memory ? nullptr : CLOCHE_TAKE(copy_files());
    return snapshot_header(options_.tier, memory) +
           CLOCHE_TAKE(unless_closed((copy ? copy->core_ : core_)->snapshot()));
  }

  Expected<void> track_progress() override {
    is_tracked_ = must_start_over_ = true;
    return {};
  }
  Expected<std::optional<std::vector<Progress>>> take_progress(std::uint64_t /*room*/) override {
    // The journal's own bounds keep the steps small.
    if (has_unnoted_change_) {
      const Turns::Turn turn = turns_.take(nullptr);
      note_progress();
    }
    const std::lock_guard lock(mutex_);
    return CLOCHE_TAKE(std::exchange(progress_, std::vector<Progress>()));
  }

  /// As of the last cell, so that it need not wait for one that runs, nor wake the session.
  Expected<ComputerUsage> usage() override {
    CLOCHE_TRY(find(kContext));
    return ComputerUsage{Duration(cpu_ns_), memory_};
  }
  const Options& options() const override { return options_; }
  bool is_running() const override { return !closed_; }
  void close() override {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    core_->close();
  }

 private:
  Expected<void> find(std::string_view context) const {
    if (context != kContext) {
      return Error{cat("there is no context ", quote(context)), ENOENT};
    }
    return unless_closed(Expected<void>());
  }

  template <typename T>
  Expected<T> unless_closed(Expected<T> outcome) const {
    return closed_ ? ended() : std::move(outcome);
  }

  Expected<Value> ask(std::string_view operation, Value argument) override {
    const Turns::Turn turn =
        turns_.is_held_by_this_thread() ? Turns::Turn(nullptr, nullptr) : turns_.take(nullptr);
    has_unnoted_change_ = has_unnoted_change_ || !only_reads(operation);
    return unless_closed(core_->ask(operation, std::move(argument)));
  }

  /// The caller has the turn.
  void note_progress() {
    if (!is_tracked_) {
      return;
    }
    if (must_start_over_.exchange(false)) {
      steps_ = {};
    }
    Progress next;
    const Expected<void> noted = contained([&] {
      return core_->with_state([&](const SessionState& state) -> Expected<void> {
        std::optional<std::string> step = CLOCHE_TAKE(steps_.step_to(state));
        next.is_whole = !step;
        next.bytes =
            step ? *std::move(step)
                 : snapshot_header(options_.tier, true) + CLOCHE_TAKE(write_snapshot(state));
        steps_.note(state);
        return {};
      });
    });
    const std::lock_guard lock(mutex_);
    if (!noted) {
      steps_ = {};
      progress_ = noted.error();
    } else {
      if (next.is_whole) {
        progress_ = std::vector<Progress>();
      }
      progress_->push_back(std::move(next));
    }
    has_unnoted_change_ = false;
  }

  /// A new computer with this one's files. The caller has the turn.
  Expected<std::shared_ptr<WasmComputer>> copy_files() {
    std::shared_ptr<WasmComputer> copy = CLOCHE_TAKE(open(options_));
    // Each name takes this much of a guest's disk.
    constexpr std::uint64_t kEntryCost = 256;
    FileCopy files{*this, *copy, options_, *options_.disk / kEntryCost + options_.mounts.size()};
    CLOCHE_TRY(files.copy_all(kHome));
    return copy;
  }

  const Options options_;
  /// Using `core_` takes a turn or the mutex, and replacing it takes both.
  Turns turns_;
  std::mutex mutex_;
  std::shared_ptr<Core> core_;
  std::uint32_t cells_ = 0;
  /// It goes by the turn.
  JournalSteps steps_;
  /// What has not been taken. It goes by the mutex.
  Expected<std::vector<Progress>> progress_ = std::vector<Progress>();
  std::atomic<bool> is_tracked_ = false, must_start_over_ = false, has_unnoted_change_ = false;
  std::atomic<bool> closed_ = false;
  std::atomic<std::uint32_t> restarts_ = 0;
  std::atomic<std::int64_t> cpu_ns_ = 0;
  std::atomic<std::uint64_t> memory_ = 0;
};

}  // namespace

Expected<std::shared_ptr<Computer>> start_wasm_computer(Options options, const SavedComputer* from,
                                                        std::span<const std::string> progress) {
  std::optional<SessionState> state;
  if (from != nullptr) {
    state = CLOCHE_TAKE(take_steps(CLOCHE_TAKE(open_snapshot(from->content, options)), progress));
    options.language = state->language;
  }
  return CLOCHE_TAKE(WasmComputer::open(options, std::move(state)));
}

}  // namespace cloche::computer
