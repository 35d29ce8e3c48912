#include "base/long_step.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/background.h"
#include "base/fd.h"
#include "base/text.h"

namespace cloche {
namespace {

constexpr std::chrono::seconds kBeforeFirstLine{1};
constexpr std::chrono::seconds kBetweenLines{5};

std::atomic<bool>& steps_are_silenced() {
  static std::atomic<bool> silenced = false;
  return silenced;
}

}  // namespace

struct LongStep::Shared {
  std::mutex mutex;
  std::condition_variable changed;
  bool has_ended = false;
};

LongStep::LongStep(std::string activity) {
  if (steps_are_silenced() || ::isatty(STDERR_FILENO) == 0) {
    return;
  }
  shared_ = std::make_shared<Shared>();
  // Not on the timer thread, since a terminal that has been stopped holds up its writer. Without
  // a thread, the work goes on unseen.
  (void)run_in_background([shared = shared_, activity = std::move(activity)] {
    const auto started = std::chrono::steady_clock::now();
    std::unique_lock lock(shared->mutex);
    for (auto pause = kBeforeFirstLine;
         !shared->changed.wait_for(lock, pause, [&] { return shared->has_ended; });
         pause = kBetweenLines) {
      const auto spent = (std::chrono::steady_clock::now() - started) / std::chrono::seconds(1);
      say(cat(activity, " (", spent, " s)"));
    }
  });
}

LongStep::~LongStep() {
  if (shared_) {
    const std::lock_guard lock(shared_->mutex);
    shared_->has_ended = true;
    shared_->changed.notify_one();
  }
}

void LongStep::silence_all() { steps_are_silenced() = true; }

}  // namespace cloche
