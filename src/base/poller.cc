#include "base/poller.h"

#include <fcntl.h>

#include <algorithm>

namespace cloche {

void Poller::watch(int fd, short events) {
  if (fd >= 0) {
    watched_.push_back({fd, events, 0});
  }
}

void Poller::wait(std::optional<std::chrono::milliseconds> timeout) {
  const int limit = timeout ? static_cast<int>(std::clamp<long>(timeout->count(), 0, 1 << 30)) : -1;
  ::poll(watched_.data(), watched_.size(), limit);
  std::erase_if(watched_, [](const pollfd& entry) { return entry.revents == 0; });
}

bool Poller::ready(int fd, short events) const {
  return std::ranges::any_of(watched_, [&](const pollfd& entry) {
    return entry.fd == fd && (entry.revents & (events | POLLERR | POLLHUP | POLLNVAL)) != 0;
  });
}

void set_nonblocking(int fd) { ::fcntl(fd, F_SETFL, ::fcntl(fd, F_GETFL) | O_NONBLOCK); }

}  // namespace cloche
