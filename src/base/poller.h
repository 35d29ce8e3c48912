#pragma once

#include <poll.h>

#include <chrono>
#include <optional>
#include <vector>

namespace cloche {

/// One round of waiting on several descriptors: `watch` each, `wait`, then ask which are `ready`.
class Poller {
 public:
  /// A negative descriptor is ignored.
  void watch(int fd, short events);
  /// Also returns after a signal.
  void wait(std::optional<std::chrono::milliseconds> timeout = {});
  /// Whether one of `events` came, or an error or a hang-up.
  bool ready(int fd, short events = POLLIN) const;

 private:
  std::vector<pollfd> watched_;
};

void set_nonblocking(int fd);

}  // namespace cloche
