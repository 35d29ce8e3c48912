#include "session/core.h"

#include <unistd.h>

#include <thread>
#include <utility>

#include "base/errors.h"
#include "base/paths.h"
#include "policy/grants.h"
#include "policy/session_id.h"
#include "policy/traits.h"
#include "session/describe.h"
#include "session/open_grants.h"
#include "session/store/snapshot.h"

namespace cloche {

Session::Core::Core(Options options, Broker broker, Life life)
    : options_(std::move(options)),
      fixed_{traits_of(options_.tier).is_native, options_.timeout, options_.max_message,
             std::min<std::uint64_t>(std::max(*options_.disk, *options_.memory), INT64_MAX - 1)},
      life_(life),
      broker_(std::move(broker)),
      guest_(options_, life == Life::kLasting && !fixed_.is_native,
             [this]() -> const std::string& { return broker_.configuration(); }),
      owner_(::getpid()),
      writers_(fixed_.is_native ? std::make_unique<std::array<std::mutex, 64>>() : nullptr) {}

Expected<std::shared_ptr<Session::Core>> Session::Core::open(Options options, Life life,
                                                             std::optional<SessionState> state) {
  if (!options.state_dir.empty()) {
    // The host may change its working folder while the session lives.
    options.state_dir = CLOCHE_TAKE(made_absolute(options.state_dir));
  }
  std::unique_ptr<NamedSession> named;
  if (!options.name.empty()) {
    named = CLOCHE_TAKE(NamedSession::open(options, state));
    state.reset();
  }
  options = CLOCHE_TAKE(resolve_options(std::move(options)));
  Broker broker = CLOCHE_TAKE(open_grants(options));
  auto core = std::make_shared<Core>(std::move(options), std::move(broker), life);
  core->is_named_ = named != nullptr;
  core->named_ = std::move(named);
  if (state) {
    core->guest_.adopt(*std::move(state));
  }
  // Opening does not wait for another process's call, which may be a long one.
  if (core->named_ && CLOCHE_TAKE(core->named_->look_if_busy(core->guest_))) {
    core->publish_pending();
  } else {
    // Starting now makes a fault of the set-up an error of `open`, and keeps it out of the first
    // call.
    const Turn turn = CLOCHE_TAKE(core->take_turn());
    CLOCHE_TRY(core->guest_.start());
    if (life == Life::kLasting) {
      core->learn_libraries();
    }
    if (core->named_ && !core->named_->is_stored()) {
      CLOCHE_TRY(core->named_->save_fresh());
    }
  }
  core->seen_call_ = core->pending_ ? core->pending_->id : "";
  return core;
}

Expected<Session::Core::Turn> Session::Core::take_turn(const std::function<bool()>* give_up,
                                                       Duration timeout) {
  if (::getpid() != owner_) {
    return fail("a session belongs to the process that opened it; open another after a fork");
  }
  if (OpenCalls::is_serving(*inbox_) || turns_.is_held_by_this_thread()) {
    return fail(
        "a tool or callback cannot use the session that called it, which is busy with that call");
  }
  // A call's effects may be recorded on a tool's thread, where the caller's code must not run.
  const auto caller_gives_up = [give_up, caller = std::this_thread::get_id()] {
    return std::this_thread::get_id() == caller && give_up != nullptr && *give_up && (*give_up)();
  };
  if (!turns_.enter(
          [&] { return !closed_ && (caller_gives_up() || InterruptibleWaits::should_stop()); })) {
    return Error{"interrupted while waiting for the session", ECANCELED};
  }
  Turn turn(this, [](Core* core) { core->end_turn(); });
  inbox_->forget_interrupt();
  if (closed_) {
    return fail("the session is closed");
  }
  if (named_) {
    const auto is_interrupted = [this, caller_gives_up] {
      return inbox_->interrupt_requested() || caller_gives_up();
    };
    CLOCHE_TRY(named_->lock(guest_, {Clock::now() + timeout, is_interrupted}));
  }
  return turn;
}

void Session::Core::end_turn() {
  in_cell_ = false;
  if (closed_) {
    release_everything();
  }
  if (named_) {
    named_->unlock();
  }
  if (fixed_.is_native) {
    const std::lock_guard lock(outside_);
    open_guest_ = !named_ || named_->is_held() ? guest_.native() : nullptr;
    not_restored_ = guest_.not_restored();
    last_used_ = Clock::now();
  }
  // A pause that could not be stored is not one.
  if (closed_ || !named_ || !named_->is_stale()) {
    publish_pending();
  }
  const bool may_sleep = guest_.may_sleep_unasked() && guest_.is_awake();
  turns_.leave();
  if (may_sleep) {
    plan_sleep(shared_from_this(), Clock::now() + options_.sleep_after);
  } else if (guest_.keeps_history() || traits_of(options_.tier).is_machine) {
    cancel_sleep(*this);
  }
}

void Session::Core::publish_pending() {
  const std::optional<UnfinishedRun>& run = guest_.state().run;
  const Libraries libraries = options_.tools.empty() ? Libraries() : guest_.libraries();
  const std::lock_guard lock(outside_);
  libraries_ = libraries;
  pending_ = run && run->gate ? std::optional(run->gate->pending) : std::nullopt;
}

void Session::Core::release_everything() {
  if (named_ && named_->is_held() && guest_.is_awake()) {
    // Nobody is there to be told of a failure. The files are stored, and the next user is told
    // that the variables are older.
    const InterruptibleWaits never([] { return false; });
    named_->allow(options_.timeout);
    static_cast<void>(named_->save_whole(/*goes_on=*/false, /*stays_held=*/false));
  }
  guest_.end();
  // Moved out, since a string that is assigned an empty one keeps its memory.
  static_cast<void>(std::exchange(guest_.state(), {}));
  broker_ = {};
  const std::lock_guard lock(outside_);
  options_.grants = nullptr;
}

Expected<std::string> Session::Core::snapshot(const SnapshotOptions& options) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  SessionState state = CLOCHE_TAKE(guest_.copy_state());
  CLOCHE_TRY(make_storable(state, options_));
  return options.portable ? write_portable_snapshot(std::move(state), options_)
                          : write_snapshot(state);
}

Expected<std::shared_ptr<Session::Core>> Session::Core::fork() {
  Turn turn = CLOCHE_TAKE(take_turn());
  SessionState state = CLOCHE_TAKE(guest_.copy_state());
  Options options = options_;
  options.name.clear();
  options.id = options.id.empty() ? "" : new_session_id();
  Grants::leave_quota(options);
  turn.reset();
  return open(std::move(options), Life::kLasting, std::move(state));
}

Expected<void> Session::Core::sleep() {
  const Turn turn = CLOCHE_TAKE(take_turn());
  return fall_asleep();
}

Expected<void> Session::Core::fall_asleep() {
  if (named_ && guest_.native() && !guest_.state().run) {
    CLOCHE_TRY(named_->save_whole(/*goes_on=*/false, /*stays_held=*/false));
  }
  CLOCHE_TRY(guest_.sleep());
  broker_.http().close_idle_connections();
  return {};
}

void Session::Core::try_sleep() {
  const Turns::Turn turn = turns_.try_take();
  // One that cannot be brought back stays awake.
  if (turn && !closed_ && guest_.may_sleep_unasked() && !(named_ && named_->is_held()) &&
      close_agent_if_unused()) {
    static_cast<void>(fall_asleep());
  }
}

void Session::Core::close() {
  if (::getpid() != owner_) {
    // The worker is the parent's. Never destroying this copy keeps it from speaking to that worker.
    static_cast<void>(new std::shared_ptr<Core>(shared_from_this()));
    return;
  }
  closed_ = true;
  interrupt_cell();
  // The end of any turn ends the guest, so if this one is refused, the running call's will.
  static_cast<void>(take_turn());
}

const Options& Session::Core::options() const {
  const std::lock_guard lock(outside_);
  if (options_changed_) {
    // The copy lasts as long as the session's handle, and must not keep its mounts open.
    shown_options_.emplace_back(options_).grants = nullptr;
    options_changed_ = false;
  }
  return shown_options_.back();
}

std::string Session::Core::describe() const {
  const std::lock_guard lock(outside_);
  return describe_session(options_, not_restored_, libraries_);
}

std::vector<std::string> Session::Core::not_restored() const {
  const std::lock_guard lock(outside_);
  return not_restored_;
}

void Session::Core::interrupt() {
  if (!in_cell_) {
    interrupt_commands();
  }
  interrupt_cell();
}

std::optional<Pending> Session::Core::pending() const {
  const std::lock_guard lock(outside_);
  if (pending_) {
    seen_call_ = pending_->id;
  }
  return pending_;
}

Expected<void> Session::Core::install(const std::vector<std::string>& requirements) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  Options wider = options_;
  wider.packages.insert(wider.packages.end(), requirements.begin(), requirements.end());
  if (traits_of(options_.tier).is_native && !requirements.empty()) {
    CLOCHE_TRY(guest_.wake());
    CLOCHE_TRY(open_agent());
    CLOCHE_TRY(guest_.native()->add_packages(wider));
    guest_.state().configuration.clear();  // Sent again, it makes the kernel look anew.
  }
  CLOCHE_TRY(change(&Options::packages, std::move(wider.packages)));
  learn_libraries();
  // In a machine, packages are part of the state.
  return traits_of(options_.tier).is_machine && !requirements.empty() ? acknowledge()
                                                                      : Expected<void>();
}

template <typename T>
Expected<void> Session::Core::change(T Options::* field, T value) {
  Options changed = options_;
  changed.*field = std::move(value);
  broker_ = CLOCHE_TAKE(open_grants(changed));
  const std::lock_guard lock(outside_);
  options_.*field = std::move(changed.*field);
  options_changed_ = true;
  return {};
}

Expected<void> Session::Core::set_env(std::map<std::string, std::string> env) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  return env != options_.env ? change(&Options::env, std::move(env)) : Expected<void>();
}

Expected<void> Session::Core::set_tools(std::vector<Tool> tools) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  CLOCHE_TRY(change(&Options::tools, std::move(tools)));
  type_check_.forget_stubs();
  learn_libraries();
  return {};
}

}  // namespace cloche
