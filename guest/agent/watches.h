#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/poller.h"
#include "cloche/value.h"
#include "wire/channel.h"

namespace cloche::agent {

/// Tells the host of changes in the folders that it watches.
class Watches {
 public:
  explicit Watches(Channel& host) : host_(host) {}

  /// Nothing if `operation` is not about watching.
  std::optional<Expected<Value>> answer(std::string_view operation, const Value& argument);
  void clear();

  void watch(Poller& poller) const;
  void pump(const Poller& poller);

 private:
  struct Watch {
    std::string path;
    bool recursive = false;
    /// By inotify's number: the folder's path below `path`, which is empty or ends in a slash.
    std::map<int, std::string> folders = {};
  };

  Expected<Value> add(std::uint32_t id, Watch watch);
  /// With `announce`, what is found below `prefix` is reported as new.
  Expected<void> add_folder(std::uint32_t id, const std::string& prefix, bool announce);
  void remove_folders(Watch& watch, std::string_view prefix);
  void remove(std::uint32_t id);
  /// True if more may be waiting.
  bool read_events();
  Expected<void> take_event(std::uint32_t id, int folder, std::uint32_t mask,
                            std::string_view name);
  void report(std::uint32_t id, std::string_view kind, std::string_view name);

  Channel& host_;
  /// One serves all, and only while there are any: a jail's count against its host's user.
  Fd inotify_;
  std::map<std::uint32_t, Watch> watches_;
};

}  // namespace cloche::agent
