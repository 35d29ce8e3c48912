// What happens to a sandbox as time passes.
#include <algorithm>
#include <tuple>

#include "service/computers.h"
#include "service/hosted_computer.h"
#include "service/log.h"

namespace cloche::service {
namespace {

constexpr std::chrono::seconds kBetweenSamples{5};
constexpr std::size_t kMostSamples = 720;
/// A guest that uses this share of one CPU is at work, though no client is watching.
constexpr double kBusyShare = 0.05;

}  // namespace

void HostedComputer::take_sample(Duration unless_within) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Computer> computer = running_.computer;
  if (!computer || (!samples_.empty() && Clock::now() - last_sampled_ < unless_within)) {
    return;
  }
  lock.unlock();
  const auto usage = computer->usage();
  lock.lock();
  const std::chrono::duration<double> elapsed = Clock::now() - last_sampled_;
  last_sampled_ = Clock::now();
  if (!usage || computer != running_.computer) {
    return;
  }
  const double share = (usage->cpu - std::exchange(cpu_at_last_sample_, usage->cpu)) / elapsed;
  if (share >= kBusyShare) {
    last_active_ = Clock::now();
  }
  if (samples_.size() == kMostSamples) {
    samples_.pop_front();
  }
  samples_.push_back({now(), std::clamp(100 * share / cpu_count(), 0.0, 100.0), *usage});
}

std::deque<HostedComputer::Sample> HostedComputer::samples() {
  take_sample(std::chrono::seconds(1));
  const std::lock_guard lock(mutex_);
  return samples_;
}

std::optional<HostedComputer::Sample> HostedComputer::latest_sample() const {
  const std::lock_guard lock(mutex_);
  return samples_.empty() ? std::nullopt : std::optional(samples_.back());
}

std::string_view HostedComputer::reason_to_leave() const {
  if (ended_ || closed_to_requests_) {
    return {};
  }
  if (record_.paused) {
    return record_.expiry() && now() >= *record_.expiry() ? "retention" : "";
  }
  if (!running_.computer->is_running()) {
    return "crashed";
  }
  if (now() >= record_.ends) {
    return "timeout";
  }
  const Duration own = std::chrono::seconds(record_.idle_timeout.value_or(UINT32_MAX));
  return is_idle_for(std::min(own, computers_.registry_.caps().idle_timeout)) ? "idle" : "";
}

bool HostedComputer::needs_tending() const {
  const std::lock_guard lock(mutex_);
  return !reason_to_leave().empty() || is_to_be_taken_up_ ||
         (running_.computer && Clock::now() - last_sampled_ >= kBetweenSamples);
}

bool HostedComputer::is_overdue() const {
  const std::lock_guard lock(mutex_);
  const std::string_view reason = reason_to_leave();
  return !reason.empty() && reason != "idle";
}

bool HostedComputer::is_slow_to_retire() const {
  return !peek([](const Record& record) { return record.paused; });
}

void HostedComputer::leave(std::string_view reason) {
  if (is_to_end_) {
    return;
  }
  if (reason == "crashed") {
    fall_back(reason);
  } else if (reason == "stopping" && computers_.registry_.caps().pauses_on_stop &&
             !record_.disposable && computers_.doors_.at(record_.door).outlasts_stop) {
    put_aside();
  } else if (!record_.paused && (record_.auto_pause || (stored_ && reason == "stopping"))) {
    pause_unasked(reason);
  } else {
    std::ignore = discard(reason);
  }
}

void HostedComputer::tend() {
  if (!is_overdue()) {
    take_sample({});
  }
  const std::lock_guard turn(turn_);
  if (const auto taken = is_to_be_taken_up_.exchange(false) ? take_up() : Expected<void>();
      !taken) {
    log("fault", {{"sandbox", record_.id}, {"error", taken.error().message}});
  }
  std::unique_lock lock(mutex_);
  const std::string_view reason = reason_to_leave();
  lock.unlock();
  if (!reason.empty()) {
    leave(reason);
  }
}

void HostedComputer::retire() {
  const std::lock_guard turn(turn_);
  if (!record_.paused && !has_ended()) {
    leave("stopping");
  }
  const std::lock_guard lock(mutex_);
  ended_ = true;
}

}  // namespace cloche::service
