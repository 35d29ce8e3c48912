#include "memory_guard.h"

#include <fcntl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <string_view>
#include <utility>

#include "base/fd.h"
#include "base/process_table.h"

namespace cloche::agent {
namespace {

using std::chrono::milliseconds;

/// More than the processes of a gVisor sandbox can take together.
constexpr std::uint64_t kBytesPerMillisecond = 4 << 20;
constexpr std::uint64_t kFurtherGrowth = 8 << 20;

bool is_protected = false;

bool set_score(std::string_view score) {
  const Fd file(::open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), score.data(), score.size()) > 0;
}

}  // namespace

void protect_from_memory_kills() {
  is_protected =
      ::getpid() == 1 && ::access("/sys/fs/cgroup/memory.events", R_OK) == 0 && set_score("-1000");
}

void give_up_protection_from_memory_kills() {
  if (is_protected) {
    set_score("0");
  }
}

std::optional<milliseconds> MemoryGuard::look() {
  if (limit_ == 0) {
    return std::nullopt;
  }
  if (const Clock::time_point now = Clock::now(); now >= next_look_) {
    struct sysinfo system{};
    ::sysinfo(&system);
    const std::uint64_t used = (system.totalram - system.freeram) * system.mem_unit;
    if (used > limit_ && (now >= calm_until_ || used > used_at_kill_ + kFurtherGrowth)) {
      if (now >= calm_until_) {
        at_kill_.clear();
      }
      kill_most_grown();
      used_at_kill_ = used;
      calm_until_ = now + std::chrono::seconds(2);
    }
    const std::uint64_t room = limit_ - std::min(used, limit_);
    next_look_ = now + std::clamp(milliseconds(room / kBytesPerMillisecond), milliseconds(3),
                                  milliseconds(1000));
  }
  return std::max(std::chrono::ceil<milliseconds>(next_look_ - Clock::now()), milliseconds(0));
}

void MemoryGuard::kill_largest() {
  at_kill_.clear();
  kill_most_grown();
}

void MemoryGuard::kill_most_grown() {
  std::map<pid_t, ProcessEntry> growth = read_process_table("/proc");
  for (const auto& [pid, earlier] : std::exchange(at_kill_, growth)) {
    if (const auto found = growth.find(pid); found != growth.end()) {
      found->second.resident_pages -=
          std::min(found->second.resident_pages, earlier.resident_pages);
    }
  }
  if (const pid_t victim = largest_process(growth); victim > 0 && ::getpid() == 1) {
    ++kills_;
    ::kill(victim, SIGKILL);
  }
}

std::uint64_t MemoryGuard::kills() const {
  const auto events = is_protected ? read_file("/sys/fs/cgroup/memory.events", 4096) : "";
  return kills_ + (events ? number_after(*events, "oom_kill ") : 0);
}

}  // namespace cloche::agent
