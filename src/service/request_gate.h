// How many requests a tenant may have in progress, and how fast they may come.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "base/spin.h"
#include "service/allowance.h"

namespace cloche::service {

/// Any thread may call any method.
class RequestGate {
 public:
  /// With no `rate`, requests may come at any.
  RequestGate(Allowance connections, std::optional<std::uint32_t> rate)
      : connections_(std::move(connections)), rate_(rate) {}

  /// Counts a request on this socket while the result lives, which must not outlast the socket or
  /// this. It paces the request too.
  Expected<std::shared_ptr<void>> enter(int socket);
  /// Waits for a request's turn. If that is more than a second away, it is an error with the code
  /// EAGAIN. After a quiet second, a second's worth need not wait.
  Expected<void> pace();
  /// Cuts off the requests that are in progress, and admits no more.
  void close();

 private:
  Allowance connections_;
  const std::optional<std::uint32_t> rate_;
  std::mutex mutex_;
  std::set<int> sockets_;
  Clock::time_point next_turn_;
  bool is_closed_ = false;
};

}  // namespace cloche::service
