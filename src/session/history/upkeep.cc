// What keeps the histories of a folder within their retention and their size together.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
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
constexpr std::size_t kNameSize = 64;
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

bool is_history(std::string_view path) {
  return is_hex(path.substr(path.rfind('/') + 1), kNameSize);
}

/// Names whose history has gone, copies that a killed process has left, and damaged files.
void remove_leftovers(const std::string& folder, Millis longest_retention) {
  const Millis now = now_in_millis();
  for_each_path(folder, [&](const std::string& path) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 || path.ends_with(kStamp) ||
        time_of_change(status) + kHourInMillis > now) {
      return;
    }
    if (S_ISLNK(status.st_mode)
            ? !exists(path)
            : !is_history(path) ||
                  (time_of_change(status) + longest_retention < now && !File(path).read(0))) {
      ::unlink(path.c_str());
    }
  });
}

/// A folder may hold a hundred thousand, so a list of them all keeps only this of each.
struct Listed {
  std::array<char, kNameSize> name{};
  Millis updated = 0;
  std::uint64_t size = 0;

  std::string path_in(const std::string& folder) const {
    return cat(folder, '/', std::string_view(name.data(), name.size()));
  }
};

std::deque<Listed> latest_first(const std::string& folder) {
  std::deque<Listed> all;
  for_each_path(folder, [&](const std::string& path) {
    if (struct stat status{};
        is_history(path) && ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) {
      all.push_back({{}, time_of_change(status), static_cast<std::uint64_t>(status.st_size)});
      path.copy(all.back().name.data(), kNameSize, path.size() - kNameSize);
    }
  });
  std::ranges::sort(all, std::greater(), &Listed::updated);
  return all;
}

/// Nothing if the file is damaged or has gone.
std::optional<Summary> summary_of(const std::string& folder, const Listed& listed) {
  std::string path = listed.path_in(folder);
  const Expected<File::Contents> contents = File(path).read(0);
  Expected<Value> subject = contents ? parse_json(contents->head.subject) : contents.error();
  if (!subject) {
    return std::nullopt;
  }
  return Summary{std::move(path), *std::move(subject), contents->head, listed.updated, listed.size};
}

/// What a sweep needs to know of a history's head.
struct Weighed {
  Listed file;
  bool is_served = false;
  Millis oldest = 0;
  Millis cutoff = 0;
};

}  // namespace

std::vector<Summary> list(const std::string& folder, std::size_t most,
                          const std::function<bool(const Summary&)>& is_wanted) {
  const std::deque<Listed> all = latest_first(folder);
  std::vector<Summary> latest;
  for (auto each = all.begin(); each != all.end() && latest.size() < most; ++each) {
    if (auto summary = summary_of(folder, *each); summary && (!is_wanted || is_wanted(*summary))) {
      latest.push_back(*std::move(summary));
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
  std::deque<Weighed> all;
  std::uint64_t largest = 0;
  for (std::deque<Listed> files = latest_first(folder); !files.empty(); files.pop_front()) {
    if (const std::optional<Summary> each = summary_of(folder, files.front())) {
      const bool is_served = !each->subject["id"].is_null();
      all.push_back({files.front(), is_served, each->head.oldest, each->head.cutoff()});
      largest = std::max(largest, is_served ? each->head.bounds.size : 0);
    }
  }
  // One size is left for what is written until the next sweep.
  std::uint64_t left = (kSizesPerTenant - 1) * largest;
  for (const Weighed& each : all) {
    const std::uint64_t size = each.is_served ? std::max(each.file.size, kLeastFileSize) : 0;
    const Millis own_cutoff = std::max(each.cutoff, each.is_served ? cutoff : 0);
    const std::string path = each.file.path_in(folder);
    // The file's time comes from a coarser clock than its records'.
    if (size > left || each.file.updated + 1000 < own_cutoff) {
      ::unlink(path.c_str());
    } else if (each.oldest < own_cutoff) {
      static_cast<void>(File(path).expire(own_cutoff));  // The next sweep tries again.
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
