#include "tiers/jail/pool.h"

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>

#include "base/background.h"
#include "base/environment.h"
#include "base/errors.h"
#include "base/per_process.h"
#include "policy/grants.h"
#include "tiers/jail/jail_sandbox.h"

namespace cloche {
namespace {

constexpr std::size_t kMostShelves = 8;
constexpr std::size_t kMostPrepared = 256;
/// A replacement starts this long after its need, so that it does not slow the first call.
constexpr auto kRefillDelay = std::chrono::milliseconds(20);

/// All that decides what a new sandbox is. Tools, and the limits of a call, come later.
std::string key_of(const Options& options) {
  std::string key = cat(name_of(options.language), ' ', *options.memory, ' ', *options.disk, ' ',
                        *options.processes, ' ', options.max_message, ' ', options.max_http_body);
  const auto add = [&](char kind, const std::string& text) {
    key += cat(kind, text.size(), ':', text);
  };
  // A path may have come to mean another file since the sandbox was prepared.
  const auto add_file = [&](char kind, const std::string& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    const timespec changed = S_ISDIR(status.st_mode) ? timespec{} : status.st_mtim;
    add(kind,
        cat(path, ' ', status.st_dev, ' ', status.st_ino, ' ', changed.tv_sec, changed.tv_nsec));
  };
  add('d', options.state_dir);
  add('n', options.tenant);
  add('m', options.image);
  for (const Mount& mount : options.mounts) {
    const Expected<MountSource> source = Grants::source_of(options, mount.host);
    add_file(mount.writable ? 'w' : 'r', source ? source->path : "");
    add('g', mount.guest);
  }
  std::ranges::for_each(options.packages, [&](const auto& spec) { add_file('p', spec); });
  std::ranges::for_each(options.preload, [&](const auto& module) { add('i', module); });
  std::ranges::for_each(options.allow_hosts, [&](const auto& host) { add('h', host); });
  for (const auto& [name, value] : options.env) {
    add('e', cat(name, '=', value));
  }
  for (const auto& [name, secret] : options.secrets) {
    add('s', cat(name, '=', secret.value));
    std::ranges::for_each(secret.hosts, [&](const auto& host) { add('t', host); });
  }
  for (const char* name : {"CLOCHE_PYTHON", "CLOCHE_NODE", "CLOCHE_CGROUP", "PATH"}) {
    add('v', from_environment(name));
  }
  return key;
}

/// The sandboxes for one key.
struct Shelf {
  std::string key;
  std::size_t wanted = 0;
  /// Counts those whose start is only planned.
  std::size_t coming = 0;
  std::list<std::unique_ptr<AgentSandbox>> ready = {};
};

class Pool {
 public:
  std::unique_ptr<AgentSandbox> take(const Options& options) {
    const std::lock_guard lock(mutex_);
    const auto [shelf, known] = shelf_for(options);
    if (known && options.mounts.empty() && options.allow_hosts.empty() && options.secrets.empty()) {
      shelf->wanted = std::max<std::size_t>(shelf->wanted, 1);
    }
    // One that has anything to say has died.
    std::erase_if(shelf->ready, [](const auto& sandbox) {
      const auto frame = sandbox->channel().receive();
      return !frame || *frame;
    });
    std::unique_ptr<AgentSandbox> taken;
    if (!shelf->ready.empty()) {
      taken = std::move(shelf->ready.front());
      shelf->ready.pop_front();
    }
    for (; shelf->ready.size() + shelf->coming < shelf->wanted; ++shelf->coming) {
      plan_refill(shelf, options);
    }
    return taken;
  }

  Expected<void> prepare(const Options& options, std::size_t count) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<Shelf> shelf = shelf_for(options).first;
    shelf->wanted = count;
    changed_.wait(lock, [&] { return shelf->coming == 0; });
    shelf->ready.resize(std::min(shelf->ready.size(), count));
    while (shelf->ready.size() < shelf->wanted) {
      CLOCHE_TRY(add_one(*shelf, options, lock));
    }
    return {};
  }

  void clear() {
    std::unique_lock lock(mutex_);
    std::ranges::for_each(shelves_, [](const auto& shelf) { abandon(*shelf); });
    shelves_.clear();
    changed_.wait(lock, [&] { return starting_ == 0; });
  }

 private:
  static void abandon(Shelf& shelf) {
    shelf.wanted = 0;
    shelf.ready.clear();
  }

  /// Also says whether the shelf was there. The one that was used longest ago makes room.
  std::pair<std::shared_ptr<Shelf>, bool> shelf_for(const Options& options) {
    const std::string key = key_of(options);
    const auto found = std::ranges::find(shelves_, key, &Shelf::key);
    const bool known = found != shelves_.end();
    if (known) {
      shelves_.splice(shelves_.begin(), shelves_, found);
    } else {
      shelves_.push_front(std::make_shared<Shelf>(Shelf{key}));
    }
    if (shelves_.size() > kMostShelves) {
      // Rather one that has nothing on it, as those of options that were used once have.
      const auto idle = std::find_if(shelves_.rbegin(), std::prev(shelves_.rend()),
                                     [](const auto& shelf) { return shelf->wanted == 0; });
      const auto last = idle != std::prev(shelves_.rend()) ? idle.base() : shelves_.end();
      abandon(**std::prev(last));
      shelves_.erase(std::prev(last));
    }
    return {shelves_.front(), known};
  }

  Expected<void> add_one(Shelf& shelf, const Options& options, std::unique_lock<std::mutex>& lock) {
    ++starting_;
    lock.unlock();
    auto sandbox = start_jail_sandbox(options);
    const bool still_fits = key_of(options) == shelf.key;
    lock.lock();
    --starting_;
    changed_.notify_all();
    CLOCHE_TRY(sandbox);
    if (!still_fits) {
      return fail("a mount or a package changed while a kernel was being prepared");
    }
    if (shelf.ready.size() < shelf.wanted) {
      shelf.ready.push_back(*std::move(sandbox));
    }
    return {};
  }

  void plan_refill(const std::shared_ptr<Shelf>& shelf, Options options) {
    options.tools.clear();  // They may hold objects of the caller's, which must not outlive it.
    const auto refill = [this, shelf, options = std::move(options)](bool can_start) {
      std::unique_lock lock(mutex_);
      if (can_start && shelf->wanted > 0) {
        // The session that then finds no sandbox starts its own, and is told what is wrong.
        (void)add_one(*shelf, options, lock);
      }
      --shelf->coming;
      changed_.notify_all();
    };
    run_later(kRefillDelay, [refill] {
      if (!run_in_background([refill] { refill(true); })) {
        refill(false);
      }
    });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  /// The one that was used last is first.
  std::list<std::shared_ptr<Shelf>> shelves_;
  std::size_t starting_ = 0;
};

}  // namespace

Expected<std::unique_ptr<AgentSandbox>> take_jail_sandbox(const Options& options) {
  if (options.reuse_workers && !options.scripts_only) {
    if (std::unique_ptr<AgentSandbox> prepared = per_process<Pool>().take(options)) {
      return prepared;
    }
  }
  return start_jail_sandbox(options);
}

Expected<void> prepare_jail_sandboxes(const Options& options, std::size_t count) {
  if (count > kMostPrepared) {
    return fail("at most ", kMostPrepared, " kernels can be prepared, not ", count);
  }
  return per_process<Pool>().prepare(options, count);
}

void end_idle_jails() { per_process<Pool>().clear(); }

}  // namespace cloche
