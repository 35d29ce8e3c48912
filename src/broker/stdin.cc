#include "broker/stdin.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <array>

#include "base/fd.h"

namespace cloche {
namespace {

constexpr std::int64_t kLargestRead = 256 << 10;

/// False if the request was cancelled first.
bool await_input(int fd, const Reply& reply) {
  auto made = Wakeup::create();
  if (!made) {
    reply.reject({.name = "EIO", .message = made.error().message});
    return false;
  }
  const auto wakeup = std::make_shared<Wakeup>(*std::move(made));
  reply.on_cancel([wakeup] { wakeup->signal(); });
  std::array<pollfd, 2> watched{{{fd, POLLIN, 0}, {wakeup->fd(), POLLIN, 0}}};
  while (::poll(watched.data(), watched.size(), -1) < 0 && errno == EINTR) {
  }
  return !reply.cancelled();
}

}  // namespace

Action plan_stdin(int fd, const Value& wanted) {
  // A copy, because the caller may close its own as soon as the call is over.
  const auto input = std::make_shared<Fd>(fd < 0 ? -1 : ::fcntl(fd, F_DUPFD_CLOEXEC, 3));
  const auto size =
      static_cast<std::size_t>(std::clamp<std::int64_t>(wanted.integer(), 1, kLargestRead));
  pollfd watched{input->get(), POLLIN, 0};
  const bool must_wait = *input && ::poll(&watched, 1, 0) != 1;
  return {
      .perform =
          [input, size, must_wait](const Reply& reply) {
            if (must_wait && !await_input(input->get(), reply)) {
              return;
            }
            std::string data(size, '\0');
            const ssize_t count = *input ? ::read(input->get(), data.data(), size) : 0;
            if (count < 0) {
              reply.reject({.name = "EIO", .message = "cannot read standard input"});
              return;
            }
            data.resize(count);
            reply.resolve(Value::Bytes{std::move(data)});
          },
      .blocking = must_wait,
  };
}

}  // namespace cloche
