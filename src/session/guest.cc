#include "session/guest.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "broker/built_in_packages.h"
#include "policy/traits.h"
#include "tiers/wasm/guests.h"

namespace cloche {

using std::chrono::microseconds;
using std::chrono::milliseconds;

CallBudget budget_of(const UnfinishedRun& run, const Options& options) {
  CallBudget budget{.backstop = run.left.cpu_time.value_or(run.left.timeout)};
  budget.backstop = std::min(budget.backstop, run.left.timeout) + options.grace + milliseconds(200);
  if (run.left.fuel) {
    budget.fuel = *run.left.fuel - std::min(*run.left.fuel, run.fuel_used);
  }
  return budget;
}

Guest::Guest(const Options& options, bool keeps_history,
             std::function<const std::string&()> configuration)
    : options_(options), keeps_history_(keeps_history), configuration_(std::move(configuration)) {
  state_.language = options.language;
  state_.tier = options.tier;
}

Libraries Guest::libraries() const {
  if (traits_of(options_.tier).is_native || !state_.history.guest_id.empty()) {
    return state_.libraries;
  }
  const auto is_installed = [] {
    // Once only, like the choice of the guest itself.
    static const bool kIsInstalled = has_data_libraries();
    return kIsInstalled;
  };
  const bool has_all = options_.language == Language::kPython && is_installed();
  return {.numpy = has_all, .pandas = has_all, .pillow = has_all};
}

void Guest::adopt(SessionState state) {
  end();
  state_ = std::move(state);
  needs_reseed_ = true;
  if (!traits_of(options_.tier).saves_memory) {
    state_.libraries = {};  // Its kernel starts anew, perhaps with other packages.
  }
  // A stored state carries no authority, so its run gets no more than this session's limits.
  if (state_.run) {
    CallLimits& left = state_.run->left;
    left.timeout = std::min(left.timeout, options_.timeout);
    if (options_.cpu_time) {
      left.cpu_time = std::min(left.cpu_time.value_or(Duration::max()), *options_.cpu_time);
    }
    if (options_.fuel) {
      left.fuel = std::min(left.fuel.value_or(UINT64_MAX), *options_.fuel);
    }
  }
}

void Guest::end() {
  recorded_ = nullptr;
  if (const auto native = std::exchange(native_, nullptr)) {
    native->kill();
  }
  sandbox_.reset();
}

Expected<Sandbox*> Guest::wake(bool metered) {
  if (recorded_ != nullptr && !recorded_->is_alive(state_.run.has_value())) {
    sandbox_->kill();
    end();
    if (!state_.history.complete) {
      roll_back(state_.run ? state_.run->before : state_.history.mark());
      return fail("the session's worker was killed from outside, and its latest state was lost");
    }
  }
  if (recorded_ != nullptr && metered && !recorded_->metered()) {
    CLOCHE_TRY(sleep());
  }
  if (traits_of(options_.tier).is_native) {
    CLOCHE_TRY(native_ ? Expected<void>() : start_native());
    CLOCHE_TRY(state_.run ? Expected<void>() : native_->provide_kernel());
  }
  if (sandbox_) {
    return sandbox_.get();
  }
  CLOCHE_TRY(name_guest());
  std::optional<wasm::WasmSandbox::Unfinished> unfinished;
  if (state_.run) {
    unfinished = {state_.run->id, budget_of(*state_.run, options_)};
    // The new worker counts from nothing.
    state_.run->left.fuel = unfinished->budget.fuel;
    state_.run->fuel_used = 0;
  }
  metered = metered || options_.fuel || (state_.run && state_.run->left.fuel);
  wasm::WorkerSpec spec = CLOCHE_TAKE(wasm::find_guest(options_, state_.history.guest_id, metered));
  if (!keeps_history_) {
    spec.reuse = options_.reuse_workers ? spec.reuse : wasm::Reuse::kNothing;
    sandbox_ = CLOCHE_TAKE(wasm::WasmSandbox::start(options_, spec, nullptr));
    return sandbox_.get();
  }
  auto started = CLOCHE_TAKE(wasm::WasmSandbox::start(options_, spec, &state_.history, unfinished));
  recorded_ = started.get();
  sandbox_ = std::move(started);
  return sandbox_.get();
}

Expected<void> Guest::start() {
  if (keeps_history_ || traits_of(options_.tier).is_native) {
    CLOCHE_TRY(wake());
  }
  return {};
}

void Guest::expect_run(const Value& frame, const CallBudget& budget) {
  const Language language = options_.language;
  // The time of a run must not tell one of a server's clients what another has run.
  if (keeps_history_ || native_ || state_.last_id != 0 || options_.tier_is_fixed ||
      (language != Language::kPython && language != Language::kJavaScript)) {
    return;
  }
  static_cast<wasm::WasmSandbox&>(*sandbox_).prepare_if_repeated(frame, budget);
}

void Guest::catch_up() {
  const std::string& configuration = configuration_();
  if (!state_.run && state_.configuration != configuration) {
    state_.configuration = configuration;
    sandbox_->send(CLOCHE_FRAME_CONFIGURE, 0, configuration);
  }
  if (std::exchange(needs_reseed_, false)) {
    sandbox_->send(CLOCHE_FRAME_RESEED, 0, {});
  }
}

bool Guest::finish_call(const Usage& usage, bool interrupted) {
  if (recorded_ == nullptr) {
    return true;
  }
  state_.history.replay_time += Duration(std::llround(usage.cpu_ms * 1e6));
  if (state_.history.complete || state_.run) {
    return true;
  }
  // Threads rule out a checkpoint. After an interrupt they are stopped with the cell; after a
  // journal that was only too long, the guest goes on with no way back until they have ended.
  return recorded_->can_checkpoint() ? static_cast<bool>(recorded_->checkpoint()) : !interrupted;
}

State Guest::roll_back(const wasm::History::Mark& mark) {
  if (sandbox_) {
    sandbox_->kill();
  }
  end();
  if (keeps_history_ && mark.complete) {
    state_.history.rewind(mark);
    return State::kRolledBack;
  }
  if (!options_.name.empty() && traits_of(options_.tier).is_native) {
    return state_.is_behind ? State::kLost : State::kRolledBack;
  }
  const std::uint64_t generation = state_.history.generation;
  state_ = {.language = state_.language, .tier = state_.tier};
  state_.history.generation = generation + 1;
  return State::kLost;
}

void Guest::checkpoint_beyond(Duration replay_time, std::size_t journal_bytes) {
  const wasm::History& history = state_.history;
  if (state_.run || !recorded_->can_checkpoint() ||
      (history.complete && history.replay_time <= replay_time &&
       history.events.size() + history.frames.size() <= journal_bytes)) {
    return;
  }
  // A worker that fails here is dead. The next wake notices, and uses the journal.
  static_cast<void>(recorded_->checkpoint());
}

void Guest::compact_if_due() {
  if (recorded_ != nullptr) {
    // So checkpoints take at most a fifth of a session's time, whatever its size.
    const Duration cost = recorded_->checkpoint_cost();
    checkpoint_beyond(
        std::max<Duration>(milliseconds(50), 4 * cost),
        std::clamp<std::size_t>(cost.count(), 1 << 20, wasm::History::kMostFrameBytes / 2));
  }
}

Expected<void> Guest::compact() {
  if (native_) {
    state_.set_latest_machine(CLOCHE_TAKE(save_native(/*goes_on=*/true)));
  }
  if (recorded_ != nullptr) {
    checkpoint_beyond(microseconds(300), 64 << 10);
  }
  if (!state_.history.complete) {
    return fail(
        "the session cannot be saved until its ", state_.run ? "paused call has" : "threads have",
        " ended: it has read too many clocks, random bytes or answers since its last checkpoint");
  }
  return {};
}

Expected<SessionState> Guest::copy_state() {
  if (!native_) {
    CLOCHE_TRY(compact());
    return state_;
  }
  MachineState now = CLOCHE_TAKE(save_native(/*goes_on=*/true));
  SessionState copy = state_;
  copy.set_latest_machine(std::move(now));
  return copy;
}

Expected<void> Guest::sleep() {
  if (native_) {
    state_.set_latest_machine(CLOCHE_TAKE(save_native(/*goes_on=*/false)));
  } else {
    CLOCHE_TRY(compact());
  }
  end();
  return {};
}

}  // namespace cloche
