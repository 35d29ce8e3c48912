// What a named session does to be stored after a call, and after its host's death.
#include "base/errors.h"
#include "policy/traits.h"
#include "session/call/outcome.h"
#include "session/core.h"
#include "session/store/snapshot.h"

namespace cloche {
namespace {

/// Idle workers of a pool leave quietly, and the pool starts new ones when it next has work. It is
/// sent as code, and not asked of the guest, because it must work in the guests of earlier
/// releases.
constexpr std::string_view kEndThreads = R"(
import sys, threading, _cloche_native
from concurrent.futures import thread as pools

def others():
    return [t for t in threading.enumerate() if t is not threading.main_thread()]

def is_idle(worker):
    frame = sys._current_frames().get(worker.ident)
    return frame is None or frame.f_code is pools._worker.__code__

def forget_workers(pool):
    pool._threads.clear()
    pool._idle_semaphore = threading.Semaphore(0)

owners = {t._args[0]() for t in others() if getattr(t, "_target", None) is pools._worker} - {None}
for pool in owners:
    if all(map(is_idle, pool._threads)):
        was_shut_down = pool._shutdown
        pool.shutdown()
        pool._shutdown = was_shut_down
        forget_workers(pool)
if busy_too:
    names = ", ".join(t.name for t in others())
    _cloche_native.end_threads()
    for pool in owners:
        forget_workers(pool)
    if names:
        print("cloche: these threads were ended, because the session could not be stored any longer"
              " while they lived:", names, file=sys.__stderr__, flush=True)
)";

constexpr std::chrono::seconds kTimeToEndThreads{10};

}  // namespace

Expected<Result> result_of_wait(const Error& error, const Options& options) {
  if (error.system_code == ECANCELED) {
    return result_without_running(Status::kInterrupted, options);
  }
  if (error.system_code != ETIMEDOUT) {
    return error;
  }
  Result result = result_without_running(Status::kTimeout, options);
  result.error = {"TimeoutError", error.message, "", "Try again, or raise the limit (--timeout)."};
  return result;
}

Expected<Result> Session::Core::result_if_not_stored(Result ended, const Error& error) const {
  Result result = CLOCHE_TAKE(result_of_wait(error, options_));
  result.state = guest_.native() ? ended.state : State::kRolledBack;
  result.lost = std::move(ended.lost);
  result.stdout_data = std::move(ended.stdout_data);
  result.stderr_data = std::move(ended.stderr_data);
  result.truncated = ended.truncated;
  result.effects = std::move(ended.effects);
  result.usage = ended.usage;
  return result;
}

Expected<void> Session::Core::store_as(const std::string& name) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  if (named_) {
    return fail("the session is stored already, as ", quote(options_.name));
  }
  Options named = options_;
  named.name = name;
  named_ = CLOCHE_TAKE(NamedSession::claim(named, guest_));
  const auto rename = [this](const std::string& to) {
    const std::lock_guard lock(outside_);
    options_.name = to;
    options_changed_ = true;
  };
  rename(name);
  const bool is_shared = guest_.native() && !close_agent_if_unused();
  const bool has_unsaved_run = guest_.state().run && !traits_of(options_.tier).saves_memory;
  Expected<void> stored = guest_.native()
                              ? named_->save_whole(/*goes_on=*/true, is_shared || has_unsaved_run)
                              : acknowledge();
  if (!stored) {
    named_.reset();
    rename({});
    return stored;
  }
  is_named_ = true;
  history_.prepare(options_);
  // Those who were using the agent meanwhile have acknowledged nothing.
  CLOCHE_TRY(named_->is_held() ? open_agent() : Expected<void>());
  return is_shared ? acknowledge() : Expected<void>();
}

Expected<void> Session::Core::with_state(
    const std::function<Expected<void>(const SessionState&)>& look) {
  const Turn turn = CLOCHE_TAKE(take_turn());
  CLOCHE_TRY(guest_.state().history.complete ? Expected<void>() : guest_.compact());
  CLOCHE_TRY(make_storable(guest_.state(), options_));
  return look(guest_.state());
}

Expected<void> Session::Core::acknowledge() {
  if (!named_) {
    return {};
  }
  end_threads_if_they_bar_storing(nullptr);
  named_->allow(options_.timeout);
  return fixed_.is_native ? acknowledge_native(/*ran_code=*/false) : named_->acknowledge();
}

std::string Session::Core::end_threads_if_they_bar_storing(const RunOptions* call) {
  const SessionState& state = guest_.state();
  if (state.history.complete || state.run || state.language != Language::kPython ||
      !guest_.is_awake()) {
    return {};
  }
  // The names stay out of the session's variables.
  const std::string code = cat("__import__('builtins').exec(r'''", kEndThreads,
                               "''', {'busy_too': ", call != nullptr ? "True" : "False", "})");
  UnfinishedRun run{.left = {.timeout = kTimeToEndThreads}};
  const Value::Map no_inputs;
  const auto sandbox =
      begin(CLOCHE_FRAME_RUN, Value::Map{{"code", code}, {"want_value", false}}, run, &no_inputs);
  if (!sandbox) {
    return {};
  }
  RunOptions watching;
  if (call != nullptr) {
    watching.on_output = call->on_output;
    watching.collect_output = call->collect_output;
  }
  // Nothing of this is recorded, so a thread that is being ended can have no effect.
  const Broker no_grants;
  CallEnd end = Call({.sandbox = **sandbox,
                      .broker = no_grants,
                      .options = options_,
                      .call = watching,
                      .inbox = std::make_shared<Inbox>(),
                      .run = run})
                    .drive();
  // If there is still no checkpoint, the save that follows fails and says why.
  if (!end.answer || !guest_.finish_call(end.partial.usage, end.stop.has_value())) {
    guest_.end();
  }
  return std::move(end.partial.stderr_data);
}

Expected<Result> Session::Core::undo_unfinished_run() {
  const wasm::History::Mark before = guest_.state().run->before;
  guest_.state().run.reset();
  Result result = result_without_running(Status::kCrashed, options_);
  result.state = guest_.roll_back(before);
  result.error = {"Crash",
                  "the host died at a point of this call from which it could have repeated an "
                  "effect, such as in an append to a file",
                  "", "Check which of its effects happened before you run it again."};
  CLOCHE_TRY(acknowledge());
  return result;
}

}  // namespace cloche
