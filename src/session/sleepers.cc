#include "session/sleepers.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/background.h"
#include "base/per_process.h"

namespace cloche {
namespace {

/// Each holds a process and a descriptor, and the usual limit on descriptors is 1,024.
constexpr std::size_t kMostAwake = 200;

class Sleepers {
 public:
  void plan(const std::shared_ptr<Sleeper>& sleeper, Clock::time_point when) {
    std::shared_ptr<Sleeper> longest_idle;
    {
      const std::lock_guard lock(mutex_);
      awake_[sleeper.get()] = {sleeper, when, ++uses_};
      sweep_by(when);
      if (awake_.size() > kMostAwake) {
        const auto oldest = std::ranges::min_element(
            awake_, {}, [](const auto& entry) { return entry.second.use; });
        longest_idle = oldest->second.sleeper.lock();
        awake_.erase(oldest);
      }
    }
    if (longest_idle) {
      longest_idle->try_sleep();
    }
  }

  void cancel(const Sleeper& sleeper) {
    const std::lock_guard lock(mutex_);
    awake_.erase(&sleeper);
  }

 private:
  struct Entry {
    std::weak_ptr<Sleeper> sleeper;
    Clock::time_point when;
    std::uint64_t use;
  };

  void sweep_by(Clock::time_point when) {
    if (when < next_sweep_) {
      next_sweep_ = when;
      run_later(when - Clock::now(), [this, when] { sweep(when); });
    }
  }

  // One that is in use stays awake, and plans its sleep again when that use ends.
  void sweep(Clock::time_point planned) {
    std::vector<std::weak_ptr<Sleeper>> due;
    {
      const std::lock_guard lock(mutex_);
      if (planned != next_sweep_) {
        return;
      }
      const Clock::time_point now = Clock::now();
      Clock::time_point next = next_sweep_ = Clock::time_point::max();
      std::erase_if(awake_, [&](const auto& entry) {
        if (entry.second.when > now) {
          next = std::min(next, entry.second.when);
          return false;
        }
        due.push_back(entry.second.sleeper);
        return true;
      });
      sweep_by(next);
    }
    for (const std::weak_ptr<Sleeper>& weak : due) {
      if (const std::shared_ptr<Sleeper> sleeper = weak.lock()) {
        sleeper->try_sleep();
      }
    }
  }

  std::mutex mutex_;
  std::unordered_map<const Sleeper*, Entry> awake_;
  std::uint64_t uses_ = 0;
  Clock::time_point next_sweep_ = Clock::time_point::max();
};

}  // namespace

void plan_sleep(const std::shared_ptr<Sleeper>& sleeper, Clock::time_point when) {
  per_process<Sleepers>().plan(sleeper, when);
}

void cancel_sleep(const Sleeper& sleeper) { per_process<Sleepers>().cancel(sleeper); }

}  // namespace cloche
