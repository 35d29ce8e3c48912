// How the stored copy of a sandbox that is set to pause follows each of its calls.
#include <algorithm>
#include <thread>
#include <tuple>

#include "base/contained.h"
#include "service/computers.h"
#include "service/hosted_computer.h"
#include "service/log.h"
#include "session/computer/file_changes.h"
#include "session/computer/saved_computer.h"

namespace cloche::service {
namespace {

constexpr std::chrono::milliseconds kBetweenTriesForTurn{1};
/// Saves that fail, as on a full disk, take at most this share of a sandbox's time.
constexpr int kTimesTheCostOfAFailure = 20;

}  // namespace

void HostedComputer::watch_progress(const Record& record,
                                    const std::shared_ptr<Computer>& computer) {
  const auto& tiers = computers_.registry_.caps().progress_tiers;
  const bool is_wanted =
      tiers ? std::ranges::count(*tiers, record.tier) != 0 : !traits_of(record.tier).is_machine;
  keeps_progress_ =
      is_wanted && record.auto_pause && !record.disposable && computer->track_progress();
  if (!keeps_progress_) {
    return;
  }
  appended_ = stored_ ? computers_.storage_.appended(stored_->key) : 0;
  computer->keep_with([weak = weak_from_this(), own = std::weak_ptr(computer)] {
    const auto self = std::static_pointer_cast<HostedComputer>(weak.lock());
    if (const std::shared_ptr<Computer> running = own.lock(); self && running) {
      std::ignore = contained([&] { self->keep_progress(*running); });
    }
  });
}

void HostedComputer::start_keeping(const Content* content) {
  if (!keeps_progress_) {
    return;
  }
  const Expected<void> stored = contained([&] {
    return replace_running_copy(content != nullptr ? content->bytes : computer::kNothingSaved);
  });
  if (!stored) {
    fall_behind(stored.error());
  }
}

Expected<void> HostedComputer::replace_running_copy(std::string_view content) {
  const auto saved = computer::read_saved_computer(content, record_.tier);
  Storage::Item next{{}, record_};
  next.record.paused = next.record.resumed = true;
  next.record.has_memory = saved && saved->has_memory;
  next.record.quota_used = quota_used_by(*running_.computer);
  next.key =
      CLOCHE_TAKE(computers_.storage_.put(next.record, content, stored_ ? stored_->key : ""));
  if (const auto former = std::exchange(stored_, std::move(next))) {
    std::ignore = computers_.storage_.remove(former->key);
  }
  appended_ = 0;
  is_behind_ = false;
  return {};
}

void HostedComputer::fall_behind(const Error& cause) {
  if (!std::exchange(is_behind_, true)) {
    log("unsaved", {{"sandbox", record_.id}, {"error", cause.message}});
  }
  // In the wasm tier, the next progress is then whole.
  std::ignore = running_.computer->track_progress();
}

std::unique_lock<std::mutex> HostedComputer::turn_for(const Computer& computer) {
  // Whoever has the turn may have ended the computer, and wait for this very thread.
  std::unique_lock turn(turn_, std::defer_lock);
  while (computer.is_running() && !turn.try_lock()) {
    std::this_thread::sleep_for(kBetweenTriesForTurn);
  }
  if (turn && (running_.computer.get() != &computer || !computer.is_running())) {
    turn.unlock();
  }
  return turn;
}

Expected<void> HostedComputer::store_progress(
    Computer& computer, const std::optional<std::vector<Computer::Progress>>& progress) {
  const TierTraits& tier = traits_of(record_.tier);
  if (!progress || (is_behind_ && tier.is_native)) {
    if (is_behind_ && Clock::now() < no_save_before_) {
      return {};
    }
    CLOCHE_TRY(computer.track_progress());
    // A jail's variables would cost a wait for its cells, while a machine's come at no cost.
    const bool memory = tier.is_machine && record_.auto_pause_memory.value_or(true);
    return replace_running_copy(CLOCHE_TAKE(save(computer, memory)).bytes);
  }
  for (const Computer::Progress& next : *progress) {
    if (next.is_whole) {
      CLOCHE_TRY(replace_running_copy(next.bytes));
    } else if (!is_behind_) {
      CLOCHE_TRY(computers_.storage_.append(stored_->key, next.bytes));
      appended_ = computers_.storage_.appended(stored_->key);
    }
  }
  if (!is_behind_ && stored_->record.quota_used != quota_used_by(computer)) {
    stored_->record.quota_used = quota_used_by(computer);
    try_to_store_record();
  }
  return {};
}

void HostedComputer::keep_progress(Computer& computer) {
  const std::lock_guard keeping(keeping_);
  // Before the turn, so that a guest that is slow to answer holds up no pause and no end.
  const auto progress = contained([&] {
    return computer.take_progress(computer::kMostChanges -
                                  std::min<std::uint64_t>(appended_, computer::kMostChanges));
  });
  const std::unique_lock turn = turn_for(computer);
  if (!turn) {
    return;
  }
  const Clock::time_point began = Clock::now();
  const Expected<void> stored =
      progress ? contained([&] { return store_progress(computer, *progress); }) : progress.error();
  // The call has happened, and a program of the first release expects its answer.
  if (!stored && computer.is_running()) {
    no_save_before_ = began + kTimesTheCostOfAFailure * (Clock::now() - began);
    fall_behind(stored.error());
  }
}

}  // namespace cloche::service
