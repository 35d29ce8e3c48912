// A bound on the memory that the server takes for the sandboxes that it saves and restores.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/spin.h"

namespace cloche::service {

/// Shares that fit the budget get it in the order in which they came. Those that are larger than
/// all of it go one at a time beside them, so a large sandbox keeps no small one waiting. Any
/// thread may call it, and it outlives its shares.
class ContentBudget {
 public:
  using Share = std::shared_ptr<void>;

  /// A share stops counting after `patience`, since a guest can hold up its own save.
  explicit ContentBudget(std::uint64_t bytes, Clock::duration patience = std::chrono::minutes(1))
      : bytes_(bytes), patience_(patience) {}

  /// Waits for room, which is taken while the result lives. Null if `give_up`, which is asked now
  /// and then, says so first. Take one at a time: a second could wait for the first.
  Share take(std::uint64_t bytes, const std::function<bool()>& give_up = {});

 private:
  struct Entry {
    std::uint64_t bytes = 0;
    std::optional<Clock::time_point> granted = {};
  };

  /// Needs the lock.
  bool has_room_for(const Entry& wanted) const;

  const std::uint64_t bytes_;
  const Clock::duration patience_;
  std::mutex mutex_;
  std::condition_variable changed_;
  /// Those that hold room and those that wait, oldest first.
  std::list<Entry> entries_;
};

/// A saved sandbox in the server's memory.
struct Content {
  /// It comes first, so that it goes last.
  ContentBudget::Share share;
  std::string bytes;
  /// What a sandbox that was not paused has done since.
  std::vector<std::string> progress = {};
};

}  // namespace cloche::service
