#include "tiers/wasm/pool.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "base/background.h"
#include "base/errors.h"
#include "base/paths.h"
#include "base/per_process.h"

namespace cloche::wasm {
namespace {

constexpr std::size_t kMostIdleWorkers = 8;
/// Long enough for a caller that uses one session after another to hand its worker back.
constexpr auto kSpareDelay = std::chrono::milliseconds(5);

Expected<std::unique_ptr<WorkerProcess>> start_worker(const WorkerSpec& spec) {
  auto worker = CLOCHE_TAKE(WorkerProcess::start(CLOCHE_TAKE(runtime_file("cloche-worker")), spec));
  worker->queue_first_reseed();
  worker->channel().flush();
  return worker;
}

class Pool {
 public:
  /// Null if none is waiting.
  std::unique_ptr<WorkerProcess> take(const WorkerSpec& spec) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<WorkerProcess> worker;
    if (const auto found = newest(spec); found != idle_.rend()) {
      worker = std::move(*found);
      idle_.erase(std::next(found).base());
    }
    // A process that has asked twice is likely to ask again.
    if (std::exchange(used_, true) && !spare_planned_ && newest(spec) == idle_.rend()) {
      spare_planned_ = true;
      run_later(kSpareDelay, [this, spec] { start_spare(spec); });
    }
    return worker;
  }

  void put(std::unique_ptr<WorkerProcess> worker) {
    // Declared first, so that the wait for its end comes after the lock is released.
    std::unique_ptr<WorkerProcess> oldest;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(worker));
    if (idle_.size() > kMostIdleWorkers) {
      oldest = std::move(idle_.front());
      idle_.pop_front();
    }
  }

  void clear() {
    const std::scoped_lock lock(starting_spare_, mutex_);
    spare_planned_ = false;
    idle_.clear();
  }

 private:
  using Workers = std::deque<std::unique_ptr<WorkerProcess>>;

  /// The one that came back last has the warmest caches, and may not have gone to sleep yet.
  Workers::reverse_iterator newest(const WorkerSpec& spec) {
    return std::find_if(idle_.rbegin(), idle_.rend(),
                        [&](const auto& worker) { return worker->spec() == spec; });
  }

  void start_spare(const WorkerSpec& spec) {
    const std::lock_guard starting(starting_spare_);
    {
      const std::lock_guard lock(mutex_);
      if (!std::exchange(spare_planned_, false) || newest(spec) != idle_.rend()) {
        return;
      }
    }
    // If it fails, the next session starts a worker of its own and reports why.
    if (auto worker = start_worker(spec)) {
      put(*std::move(worker));
    }
  }

  std::mutex starting_spare_;
  std::mutex mutex_;
  Workers idle_;
  bool used_ = false;
  bool spare_planned_ = false;
};

}  // namespace

Expected<std::unique_ptr<WorkerProcess>> take_worker(const WorkerSpec& spec) {
  while (auto worker = spec.reuse != Reuse::kNothing ? per_process<Pool>().take(spec) : nullptr) {
    if (worker->is_quiet()) {
      return worker;
    }
  }
  return start_worker(spec);
}

void return_worker(std::unique_ptr<WorkerProcess> worker, bool seeded) {
  if (worker->spec().reuse == Reuse::kNothing) {
    return;
  }
  worker->queue_reset();
  if (seeded) {
    worker->queue_first_reseed();
  }
  if (worker->channel().flush()) {
    per_process<Pool>().put(std::move(worker));
  }
}

void end_idle_workers() { per_process<Pool>().clear(); }

}  // namespace cloche::wasm
