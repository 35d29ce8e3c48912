#include "stopping.h"

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "base/process_table.h"
#include "base/spin.h"
#include "base/text.h"
#include "child.h"

namespace cloche::agent {
namespace {

/// A parent within `vfork`, or waiting for a mount, cannot stop.
constexpr auto kPatience = std::chrono::seconds(2);

bool is_still(pid_t pid) {
  const auto stat = read_file(cat("/proc/", pid, "/stat"), 4096);
  const std::size_t state = stat ? stat->rfind(')') + 2 : 0;
  return !stat || stat->find_first_of("TtZX", state) == state;
}

/// The processes that are parents of another group's in their own session, oldest first.
std::vector<pid_t> shells_among(const std::map<pid_t, ProcessEntry>& table) {
  std::set<std::pair<std::uint64_t, pid_t>> by_age;
  for (const auto& [pid, process] : table) {
    const auto parent = table.find(process.parent);
    if (parent != table.end() && parent->first != 1 && parent->second.session == process.session &&
        ::getpgid(parent->first) != ::getpgid(pid)) {
      by_age.emplace(parent->second.start_ticks, parent->first);
    }
  }
  std::vector<pid_t> shells(by_age.size());
  std::ranges::transform(by_age, shells.begin(), [](const auto& shell) { return shell.second; });
  return shells;
}

void stop_shells(const std::vector<pid_t>& shells) {
  const Clock::time_point deadline = Clock::now() + kPatience;
  for (const pid_t shell : shells) {
    ::kill(shell, SIGSTOP);
    while (!is_still(shell) && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

}  // namespace

void set_others_stopped(bool stopped, bool in_order) {
  if (in_order && ::getpid() == 1) {
    const std::map<pid_t, ProcessEntry> table = read_process_table("/proc");
    const std::vector<pid_t> shells = shells_among(table);
    if (stopped) {
      stop_shells(shells);
    } else {
      for (const auto& [pid, process] : table) {
        if (pid != 1 && std::ranges::count(shells, pid) == 0) {
          ::kill(pid, SIGCONT);
        }
      }
      std::for_each(shells.rbegin(), shells.rend(), [](pid_t shell) { ::kill(shell, SIGCONT); });
    }
  }
  signal_all_others(stopped ? SIGSTOP : SIGCONT);
}

}  // namespace cloche::agent
