// Kills commands whose timeout passes when no client is following them any more.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "base/spin.h"
#include "session/computer/computer.h"

namespace cloche::e2b {

class Deadlines : public std::enable_shared_from_this<Deadlines> {
 public:
  explicit Deadlines(std::weak_ptr<Computer> computer) : computer_(std::move(computer)) {}

  void set(std::uint32_t pid, Clock::time_point deadline);
  /// For a pid that another command has taken.
  void forget(std::uint32_t pid);

 private:
  void sweep_later();
  void sweep();

  std::weak_ptr<Computer> computer_;
  std::mutex mutex_;
  std::map<std::uint32_t, Clock::time_point> deadlines_;
  bool sweep_is_due_ = false;
};

}  // namespace cloche::e2b
