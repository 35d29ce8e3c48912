// What a named native session does while it holds its name. See `NamedSession`.
#include "base/background.h"
#include "base/errors.h"
#include "policy/traits.h"
#include "session/core.h"

namespace cloche {
namespace {

constexpr std::chrono::milliseconds kBetweenLooksAtName{100};
/// Saves that nobody has asked for take at most this share of a session's time.
constexpr int kTimesTheCostOfASave = 20;

}  // namespace

Expected<void> Session::Core::acknowledge_native(bool ran_code) {
  if (!guest_.is_awake()) {
    return named_->acknowledge();
  }
  // The call has ended, and what interrupted it must not cost its files.
  const InterruptibleWaits never([] { return false; });
  const SessionState& state = guest_.state();
  const bool can_store_run = traits_of(state.tier).saves_memory;
  if (CLOCHE_TAKE(named_->journal().catch_up(guest_.native()->agent())) &&
      !(state.run && can_store_run)) {
    return named_->acknowledge_without_guest(ran_code);
  }
  const bool stays_held = (state.run && !can_store_run) || !close_agent_if_unused();
  return named_->save_whole(/*goes_on=*/true, stays_held);
}

Expected<void> Session::Core::acknowledge_files(computer::Agent& agent) {
  if (!is_named_) {
    return {};
  }
  std::unique_lock lock(outside_);
  const bool is_paused = pending_.has_value();
  lock.unlock();
  if (!is_paused && CLOCHE_TAKE(named_->journal().catch_up(agent))) {
    return {};
  }
  const Turn turn = CLOCHE_TAKE(take_turn());
  return acknowledge();
}

void Session::Core::watch_name() {
  run_later(kBetweenLooksAtName, [weak = weak_from_this()] {
    const std::shared_ptr<Core> core = weak.lock();
    if (!core || core->closed_) {
      return;
    }
    if (const Turns::Turn turn = core->turns_.try_take()) {
      if (!core->named_->is_held()) {
        core->watches_name_ = false;
        return;
      }
      const std::lock_guard lock(core->outside_);
      const Clock::time_point now = Clock::now();
      const bool is_idle =
          now - core->last_used_ >= core->options_.sleep_after && now >= core->no_idle_save_before_;
      const auto save = [core] {
        core->let_name_go();
        core->watch_name();
      };
      if (core->agent_users_ == 0 && now >= core->no_save_before_ &&
          (is_idle || core->named_->is_wanted()) && run_in_background(save)) {
        return;
      }
    }
    core->watch_name();
  });
}

void Session::Core::let_name_go() {
  const auto turn = take_turn();
  // A jail's paused call cannot be stored, so that one keeps its name until it is answered.
  const bool can_be_stored = turn && (!guest_.state().run || traits_of(options_.tier).saves_memory);
  if (!can_be_stored || !named_->is_held() || !guest_.is_awake() || !close_agent_if_unused()) {
    return;
  }
  const Clock::time_point start = Clock::now();
  const bool saved = static_cast<bool>(named_->save_whole(/*goes_on=*/true, /*stays_held=*/false));
  const Duration cost = Clock::now() - start;
  no_idle_save_before_ =
      start + std::max<Duration>(kTimesTheCostOfASave * cost, options_.sleep_after);
  // What cannot be saved now stays held: to give the name up would lose its variables.
  no_save_before_ =
      saved ? start
            : start + std::max<Duration>(kTimesTheCostOfASave * cost, std::chrono::seconds(1));
}

}  // namespace cloche
