#include "mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/errors.h"
#include "relay.h"

namespace cloche::agent {
namespace {

constexpr unsigned long kFlags = MS_NOSUID | MS_NODEV;

bool is_beneath(const std::string& path, const std::string& folder) {
  return path.starts_with(folder + '/');
}

std::string path_of(const Fd& fd) { return cat("/proc/self/fd/", fd.get()); }

/// True if it had to be made.
Expected<bool> make_place(const std::filesystem::path& path, bool is_file) {
  if (::access(path.c_str(), F_OK) == 0) {
    return false;
  }
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  if ((is_file ? ::mknod(path.c_str(), S_IFREG | 0644, 0) : ::mkdir(path.c_str(), 0755)) != 0) {
    return errno_error("cannot make a place for the mount at ", quote(path.native()));
  }
  return true;
}

}  // namespace

Mounts::Mounts(Channel& host) : host_(host) {}

Mounts::~Mounts() {
  if (relay_) {
    ::shutdown(host_.fd(), SHUT_WR);
  }
}

Expected<Value> Mounts::show(const Value& argument, bool held) {
  Table wanted;
  for (const Value& mount : argument["mounts"].items()) {
    wanted[std::string(mount["path"].text())] = {mount["file"].flag(), mount["writable"].flag()};
  }
  if (!relay_ && wanted.empty()) {
    return Value();
  }
  if (!relay_) {
    CLOCHE_TRY(start_relay(held));
  }
  const bool had_work = shown_.contains("/work");
  withdraw_all_but(wanted);
  relay_->set_mounting(true);
  Expected<void> arranged = arrange(wanted);
  if (arranged && (had_work || wanted.contains("/work")) && ::chdir("/work") != 0) {
    arranged = errno_error("cannot enter /work");
  }
  relay_->set_mounting(false);
  CLOCHE_TRY(arranged);
  return Value();
}

Expected<void> Mounts::start_relay(bool held) {
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Wakeup changed = CLOCHE_TAKE(Wakeup::create());
  relay_ = std::make_unique<Relay>(std::exchange(host_, Channel(std::move(ours), UINT32_MAX)),
                                   std::move(theirs), std::move(changed), held);
  return {};
}

void Mounts::withdraw_all_but(const Table& wanted) {
  // A mount lasts only if it, and all that it lies within, are as they were.
  std::vector<std::string> differences;
  for (const auto& [path, shown] : shown_) {
    if (!wanted.contains(path) || wanted.at(path).is_file != shown.is_file) {
      differences.push_back(path);
    }
  }
  for (const auto& [path, mount] : wanted) {
    if (!shown_.contains(path)) {
      differences.push_back(path);
    }
  }
  std::vector<std::string> places;
  for (auto shown = shown_.begin(); shown != shown_.end();) {
    const std::string& path = shown->first;
    if (std::ranges::none_of(differences, [&](const std::string& different) {
          return path == different || is_beneath(path, different);
        })) {
      ++shown;
      continue;
    }
    // Closing the device makes all that is still open in the mount fail.
    relay_->change([&](auto& mounts) { mounts.erase(path); });
    ::umount2(path_of(shown->second.root).c_str(), MNT_DETACH);
    if (shown->second.made_its_place) {
      places.insert(places.begin(), path);
    }
    shown = shown_.erase(shown);
  }
  for (const std::string& place : places) {
    std::remove(place.c_str());
  }
}

Expected<void> Mounts::arrange(const Table& wanted) {
  // In this order, a mount comes before those within it.
  for (const auto& entry : wanted) {
    const std::string& path = entry.first;
    if (!shown_.contains(path)) {
      CLOCHE_TRY(mount(path, entry.second.is_file));
    }
    std::map<std::string, bool> inner;
    for (const auto& [other, its] : wanted) {
      if (is_beneath(other, path)) {
        inner[other.substr(path.size())] = its.is_file;
      }
    }
    relay_->change([&](auto& mounts) {
      if (const auto served = mounts.find(path); served != mounts.end()) {
        served->second.server.tree().set_inner(std::move(inner));
      }
    });
    // This fails while a file is open for writing. It is the host that refuses writes in any case.
    ::mount(nullptr, path_of(shown_.at(path).root).c_str(), nullptr,
            MS_REMOUNT | MS_BIND | kFlags | (entry.second.writable ? 0 : MS_RDONLY), nullptr);
  }
  return {};
}

Expected<void> Mounts::mount(const std::string& path, bool is_file) {
  const bool made_its_place = CLOCHE_TAKE(make_place(path, is_file));
  Fd device = CLOCHE_TAKE(open_file("/dev/fuse", O_RDWR | O_NONBLOCK));
  const std::string settings = cat("fd=", device.get(), ",rootmode=", is_file ? "100000" : "40000",
                                   ",user_id=0,group_id=0,allow_other,max_read=", kLargestTransfer);
  if (::mount("cloche", path.c_str(), "fuse", kFlags, settings.c_str()) != 0) {
    return errno_error("cannot mount at ", quote(path));
  }
  RemoteTree tree(
      path, [relay = relay_.get()](const Value& request) { return relay->ask_host(request); });
  relay_->change([&](auto& mounts) {
    mounts.emplace(path, Relay::Served{std::move(device),
                                       FuseServer(std::move(tree), is_file ? S_IFREG : S_IFDIR)});
  });
  Fd root = CLOCHE_TAKE(open_file(path, O_PATH));
  shown_[path] = {is_file, std::move(root), made_its_place};
  return {};
}

}  // namespace cloche::agent
