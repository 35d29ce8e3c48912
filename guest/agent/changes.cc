#include "changes.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/process_table.h"
#include "base/value_texts.h"
#include "wire/bytes.h"

namespace cloche::agent {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t kNewOrGone = IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO;
constexpr std::uint32_t kWatched =
    kNewOrGone | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_ONLYDIR | IN_DONT_FOLLOW;
constexpr std::size_t kMostNames = 100'000;
/// File times come from a clock that ticks.
constexpr std::chrono::milliseconds kClockTick{20};

/// Whether a new name, or one below it, is of a file that has been written and has further names.
/// Those may be old ones, of which no event tells.
bool has_shared_file_written_since(const std::string& top, std::chrono::nanoseconds since) {
  const auto is_one = [&](const fs::path& path) {
    struct stat status{};
    return ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 1 &&
           std::chrono::seconds(status.st_mtim.tv_sec) +
                   std::chrono::nanoseconds(status.st_mtim.tv_nsec) + kClockTick >=
               since;
  };
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(top, error))) {
    return is_one(top);
  }
  for (fs::recursive_directory_iterator next(top, fs::directory_options::skip_permission_denied,
                                             error);
       !error && next != fs::recursive_directory_iterator(); next.increment(error)) {
    if (is_one(next->path())) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Expected<Value>> Changes::answer(std::string_view operation, const Value& argument) {
  if (operation == "track_changes") {
    return start(argument);
  }
  if (operation == "forget_changes") {
    give_up();
    return Value();
  }
  if (operation == "survey_changes") {
    return Value(survey());
  }
  return std::nullopt;
}

Expected<Value> Changes::start(const Value& argument) {
  own_ = CLOCHE_TAKE(OwnFiles::find(texts_of(argument["mounts"])));
  if (survey(); !events_) {
    events_.reset(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC));
    watch_folders("/");
  }
  take();
  return Value();
}

std::string_view Changes::survey() {
  read_events();
  if (events_) {
    note_mapped_files();
    // A copy, since giving up forgets the original.
    examine("", TreeSelection(changed_));
  }
  if (!events_) {
    return "unknown";
  }
  return changed_.children.empty() ? "none" : "some";
}

TreeSelection Changes::take() {
  // A folder that has come since the survey is not watched yet.
  examine("", TreeSelection(changed_));
  count_ = 0;
  since_ = std::chrono::system_clock::now().time_since_epoch();
  return std::exchange(changed_, {});
}

void Changes::pump(const Poller& poller) {
  if (events_ && poller.ready(events_.get())) {
    read_events();
  }
}

void Changes::read_events() {
  std::array<char, 64 << 10> buffer;
  for (ssize_t size = 0; events_ && (size = ::read(events_.get(), &buffer, buffer.size())) > 0;) {
    ByteReader reader({buffer.data(), static_cast<std::size_t>(size)});
    using Header = std::array<std::uint32_t, sizeof(inotify_event) / sizeof(std::uint32_t)>;
    while (const auto header = events_ ? reader.read<Header>() : std::nullopt) {
      const auto [watch, mask, cookie, length] = *header;
      const std::string_view name = trim_end(reader.take(length).value_or(""), {"\0", 1});
      const auto folder = folders_.find(static_cast<int>(watch));
      if ((mask & IN_Q_OVERFLOW) != 0) {
        give_up();
      } else if (folder != folders_.end() && (mask & IN_IGNORED) != 0) {
        folders_.erase(folder);
      } else if (folder != folders_.end() && !name.empty()) {
        note(fs::path(folder->second) / name, (mask & kNewOrGone) != 0);
      }
    }
  }
}

void Changes::note(const std::string& path, bool whole) {
  TreeSelection* node = &changed_;
  for (const std::string_view name : split(std::string_view(path).substr(1), '/')) {
    if (node->whole) {
      return;
    }
    const auto [child, is_new] = node->children.try_emplace(std::string(name));
    count_ += is_new ? 1 : 0;
    node = &child->second;
  }
  if (whole) {
    *node = {.whole = true};
  }
  if (count_ > kMostNames) {
    give_up();
  }
}

void Changes::note_mapped_files() {
  std::error_code ignored;
  for (const auto& process : fs::directory_iterator("/proc", ignored)) {
    const bool is_guest = number_after(process.path().filename().native(), "") > 1;
    const auto maps = is_guest ? read_file(process.path() / "maps", 64 << 20) : "";
    for (const std::string_view line : split(maps ? std::string_view(*maps) : "", '\n')) {
      const std::size_t slash = line.find('/');
      if (slash == line.npos || line.substr(0, slash).find(" rw-s ") == line.npos) {
        continue;
      }
      const std::string path(line.substr(slash));
      if (struct stat status{}; !path.starts_with("/dev/") && ::lstat(path.c_str(), &status) == 0 &&
                                own_->has(path, status)) {
        note(path, false);
      }
    }
  }
}

void Changes::watch_folders(const std::string& top) {
  for (std::vector<std::string> waiting{top}; events_ && !waiting.empty();) {
    const std::string path = std::move(waiting.back());
    waiting.pop_back();
    struct stat status{};
    if (::lstat(path.c_str(), &status) == 0 &&
        (!S_ISDIR(status.st_mode) || (path != "/" && !own_->has(path, status)))) {
      continue;
    }
    // A folder that has moved has its old number, and here gets its new path.
    const int watch = ::inotify_add_watch(events_.get(), path.c_str(), kWatched);
    if (watch < 0) {
      if (errno != ENOENT && errno != ENOTDIR) {
        give_up();
      }
      continue;
    }
    folders_[watch] = path;
    std::error_code error;
    for (fs::directory_iterator next(path, error); !error && next != fs::directory_iterator();
         next.increment(error)) {
      if (std::error_code gone; !next->is_symlink(gone) && next->is_directory(gone)) {
        waiting.push_back(next->path());
      }
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds it.
void Changes::examine(const std::string& path, const TreeSelection& selection) {
  struct stat status{};
  if (selection.whole) {
    watch_folders(path);
    if (events_ && has_shared_file_written_since(path, since_)) {
      give_up();
    }
  } else if (selection.children.empty() && ::lstat(path.c_str(), &status) == 0 &&
             S_ISREG(status.st_mode) && status.st_nlink > 1) {
    give_up();  // Its other names have changed with it, and nothing says which those are.
  }
  for (const auto& [name, child] : selection.children) {
    examine(cat(path, '/', name), child);
  }
}

void Changes::give_up() {
  events_.reset();
  folders_.clear();
  changed_ = {};
  count_ = 0;
}

}  // namespace cloche::agent
