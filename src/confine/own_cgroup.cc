#include "confine/own_cgroup.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <atomic>

#include "base/errors.h"
#include "base/fd.h"
#include "base/host_programs.h"
#include "base/paths.h"
#include "confine/jail_user.h"

namespace cloche {
namespace {

constexpr std::string_view kAllCgroups = "/sys/fs/cgroup";
constexpr std::string_view kLeaf = "/cloche.host";
/// A process that forks while it is being moved may leave a child behind.
constexpr int kMostRoundsOfMoves = 20;

bool lists_limits(const std::string& path) {
  const auto text = read_file(path, 4096);
  const auto names = text ? split(trim(*text), ' ') : std::vector<std::string_view>();
  return std::ranges::count(names, "memory") > 0 && std::ranges::count(names, "pids") > 0;
}

bool has_mark(const std::string& folder, const char* name) {
  char value = 0;
  return ::getxattr(folder.c_str(), name, &value, 1) == 1 && value == '1';
}

/// Being able to write to a cgroup is not enough. Its manager would take the controllers away again
/// when it next reloads, and the limits of running jails with them.
bool is_delegated(const std::string& folder) {
  if (has_mark(folder, "user.delegate") || has_mark(folder, "trusted.delegate")) {
    return true;
  }
  if (folder == kAllCgroups) {
    // A container's own. The root of all cgroups has no type.
    return exists(folder + "/cgroup.type");
  }
  if (folder.find(cat("/user@", ::geteuid(), ".service/")) != std::string::npos) {
    // A user's systemd marks nothing, and all of its cgroups belong to the user.
    const auto answer =
        run_host_program({"/bin/systemctl", "--user", "show", "--value", "--property=Delegate",
                          "--", folder.substr(folder.rfind('/') + 1)});
    return answer && trim(answer->output) == "yes";
  }
  struct stat status{};
  return ::stat(folder.c_str(), &status) == 0 && status.st_uid == ::geteuid() && status.st_uid != 0;
}

bool can_hand_out_limits(const std::string& folder) {
  return ::access((folder + "/cgroup.subtree_control").c_str(), W_OK) == 0 &&
         lists_limits(folder + "/cgroup.controllers");
}

Expected<void> enable_limits(const std::string& folder) {
  return write_setting(folder + "/cgroup.subtree_control", "+memory +pids");
}

void vacate_and_enable_limits(const std::string& folder) {
  const std::string leaf = cat(folder, kLeaf);
  ::mkdir(leaf.c_str(), 0755);
  for (int round = 0; round < kMostRoundsOfMoves; ++round) {
    const auto members = read_file(folder + "/cgroup.procs", 1 << 24);
    for (const std::string_view pid : split(members ? trim(*members) : "", '\n')) {
      (void)write_setting(leaf + "/cgroup.procs", pid);  // It may have ended.
    }
    if (const auto enabled = enable_limits(folder);
        enabled || enabled.error().system_code != EBUSY) {
      return;
    }
  }
}

std::string own_folder_in_v2() {
  Expected<OwnCgroups> own = own_cgroups();
  return own ? (*own)[""] : "";
}

}  // namespace

Expected<OwnCgroups> own_cgroups() {
  const std::string text = CLOCHE_TAKE(read_file("/proc/self/cgroup", 1 << 16));
  OwnCgroups folders;
  for (std::string_view line : split(trim(text), '\n')) {
    line.remove_suffix(line.ends_with(kLeaf) ? kLeaf.size() : 0);
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    const std::string_view controllers = line.substr(first, second - first);
    const std::string folder = cat(kAllCgroups, controllers.empty() ? "" : "/", controllers,
                                   trim_end(line.substr(second + 1), "/"));
    for (const std::string_view wanted : {"", "memory", "pids", "cpuacct"}) {
      if (cat(',', controllers, ',').find(cat(',', wanted, ',')) != std::string::npos) {
        folders.emplace(wanted, folder);
      }
    }
  }
  return folders;
}

bool hands_out_limits(const std::string& folder) {
  return lists_limits(folder + "/cgroup.subtree_control");
}

void prepare_cgroup(const std::string& named) {
  // Every step may be repeated, so threads that come at once need no lock.
  static std::atomic<bool> has_tried_own = false;
  if (named.empty() && has_tried_own) {
    return;
  }
  const std::string folder = named.empty() ? own_folder_in_v2() : named;
  if (can_hand_out_limits(folder) && !hands_out_limits(folder)) {
    if (named.empty() ? is_delegated(folder) : trim_end(named, "/") == own_folder_in_v2()) {
      vacate_and_enable_limits(folder);
    } else if (!named.empty()) {
      (void)enable_limits(folder);
    }
  }
  if (named.empty()) {
    has_tried_own = true;
  }
}

}  // namespace cloche
