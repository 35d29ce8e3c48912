// What keeps the histories of a folder within their retention and their size together.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/json.h"
#include "base/paths.h"
#include "base/per_process.h"
#include "base/text.h"
#include "policy/tenant_folder.h"
#include "session/history/history.h"

namespace cloche::history {
namespace {

/// What a file takes of a disk, however little it holds.
constexpr std::uint64_t kLeastFileSize = 4096;
constexpr Millis kHourInMillis = 60 * 60 * 1000;
/// Its time of change is that of the folder's last sweep, by any process.
constexpr std::string_view kStamp = "/swept";

struct Growth {
  struct OfFolder {
    std::uint64_t bytes = 0;
    Millis next_look = 0;
  };
  std::mutex mutex;
  std::map<std::string, OfFolder> folders;
};

Millis time_of_change(const struct stat& status) {
  return status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1'000'000;
}

Millis last_sweep_of(const std::string& folder) {
  struct stat status{};
  return ::stat(cat(folder, kStamp).c_str(), &status) == 0 ? time_of_change(status) : 0;
}

bool is_history(std::string_view path) { return is_hex(path.substr(path.rfind('/') + 1), 64); }

/// Names whose history has gone, copies that a killed process has left, and damaged files.
void remove_leftovers(const std::string& folder, Millis longest_retention) {
  const Millis now = now_in_millis();
  for (const std::string& path : paths_in(folder)) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || path.ends_with(kStamp) ||
        time_of_change(status) + kHourInMillis > now) {
      continue;
    }
    if (S_ISLNK(status.st_mode)
            ? !exists(path)
            : !is_history(path) ||
                  (time_of_change(status) + longest_retention < now && !File(path).read(0))) {
      ::unlink(path.c_str());
    }
  }
}

}  // namespace

std::vector<Summary> list(const std::string& folder, std::size_t most,
                          const std::function<bool(const Summary&)>& is_wanted) {
  std::vector<Summary> all;
  for (std::string& path : paths_in(folder)) {
    if (struct stat status{};
        is_history(path) && ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      all.push_back({std::move(path),
                     {},
                     {},
                     time_of_change(status),
                     static_cast<std::uint64_t>(status.st_size)});
    }
  }
  std::ranges::sort(all, std::greater(), &Summary::updated);
  std::vector<Summary> latest;
  for (auto each = all.begin(); each != all.end() && latest.size() < most; ++each) {
    const Expected<File::Contents> contents = File(each->path).read(0);
    if (Expected<Value> subject =
            contents ? parse_json(contents->head.subject) : contents.error()) {
      each->subject = *std::move(subject);
      each->head = contents->head;
      if (!is_wanted || is_wanted(*each)) {
        latest.push_back(std::move(*each));
      }
    }
  }
  return latest;
}

void sweep(const std::string& folder, std::optional<Duration> retention) {
  const auto in_millis = [](Duration time) -> Millis {
    return std::chrono::ceil<std::chrono::milliseconds>(time).count();
  };
  static_cast<void>(open_file(cat(folder, kStamp), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
  const Millis now = now_in_millis();
  const Millis cutoff = retention ? now - std::min(now, in_millis(*retention)) : 0;
  const std::vector<Summary> all = list(folder);
  const auto is_served = [](const Summary& each) { return !each.subject["id"].is_null(); };
  std::uint64_t largest = 0;
  for (const Summary& each : all) {
    largest = std::max(largest, is_served(each) ? each.head.bounds.size : 0);
  }
  // One size is left for what is written until the next sweep.
  std::uint64_t left = (kSizesPerTenant - 1) * largest;
  for (const Summary& each : all) {
    const std::uint64_t size = is_served(each) ? std::max(each.size, kLeastFileSize) : 0;
    const Millis own_cutoff = std::max(each.head.cutoff(), is_served(each) ? cutoff : 0);
    // The file's time comes from a coarser clock than its records'.
    if (size > left || each.updated + 1000 < own_cutoff) {
      ::unlink(each.path.c_str());
    } else if (each.head.oldest < own_cutoff) {
      static_cast<void>(File(each.path).expire(own_cutoff));  // The next sweep tries again.
    }
    left -= std::min(left, size);
  }
  remove_leftovers(folder, in_millis(retention.value_or(Options().history_retention)));
}

void sweep_if_due(const std::string& folder) {
  if (last_sweep_of(folder) + kHourInMillis / 60 <= now_in_millis()) {
    sweep(folder);
  }
}

void sweep_all(const std::string& state_dir, std::optional<Duration> retention) {
  const Expected<std::string> own = state_folder(state_dir, kFolder);
  if (!own) {
    return;
  }
  sweep(*own, retention);
  for (const std::string& tenant : paths_in(cat(*own, "/../", kTenantsFolder))) {
    sweep(cat(tenant, '/', kFolder), retention);
  }
}

void note_growth(const std::string& folder, std::uint64_t bytes, const Bounds& bounds) {
  auto& growth = per_process<Growth>();
  std::unique_lock lock(growth.mutex);
  Growth::OfFolder& own = growth.folders[folder];
  own.bytes += bytes;
  const Millis now = now_in_millis();
  bool is_due = own.bytes >= bounds.size / 2;
  if (const Millis between = std::min(kHourInMillis, bounds.retention);
      !is_due && now >= own.next_look) {
    const Millis last = last_sweep_of(folder);
    is_due = last + between <= now;
    own.next_look = (is_due ? now : last) + between;
  }
  if (is_due) {
    own.bytes = 0;
    lock.unlock();
    // On the writer's thread, so that nobody can write faster than the old is removed.
    sweep(folder);
  }
}

}  // namespace cloche::history
