#include "wire/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/large_buffers.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

/// Most sessions only ever get small frames, so the buffer grows when a read fills it.
constexpr std::size_t kFirstBuffer = 4 << 10;
constexpr std::size_t kLargestBuffer = 256 << 10;

}  // namespace

Channel::Channel(Fd socket, std::uint64_t max_payload)
    : socket_(std::move(socket)), decoder_(max_payload), buffer_(kFirstBuffer) {}

void Channel::queue(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  if (sent_ > outgoing_.size() / 2) {
    outgoing_.erase(0, std::exchange(sent_, 0));
  }
  append_frame(outgoing_, type, id, payload);
}

void Channel::queue_owned(std::uint32_t type, std::uint32_t id, std::string payload) {
  const cloche_frame_header header{static_cast<std::uint32_t>(payload.size()), type, id};
  if (payload.size() < kLargeBuffer ||
      payload.capacity() - payload.size() < backlog() + sizeof header) {
    queue(type, id, payload);
    return;
  }
  outgoing_ += bytes_of(header);
  payload.insert(0, outgoing_, std::exchange(sent_, 0));
  outgoing_ = std::move(payload);
}

bool Channel::flush() {
  while (sent_ < outgoing_.size()) {
    const std::string_view rest = std::string_view(outgoing_).substr(sent_);
    ssize_t count = ::send(socket_.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK) {
      count = ::write(socket_.get(), rest.data(), rest.size());
    }
    if (count < 0 && errno == EAGAIN) {
      return false;
    }
    // Any other failure means that the guest is gone, which the receiving side reports.
    sent_ = count < 0 ? outgoing_.size() : sent_ + static_cast<std::size_t>(count);
  }
  sent_ = 0;
  outgoing_.clear();
  if (outgoing_.capacity() > kLargestBuffer) {
    outgoing_.shrink_to_fit();
  }
  return true;
}

Expected<std::optional<Frame>> Channel::receive() {
  for (;;) {
    if (!unread_.empty()) {
      auto frame = decoder_.feed(unread_);
      if (!frame || *frame) {
        return frame;
      }
      if (buffer_.size() < kLargestBuffer) {
        buffer_.resize(buffer_.size() * 2);
      }
    }
    ssize_t count = ::recv(socket_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (count < 0 && errno == ENOTSOCK) {
      count = ::read(socket_.get(), buffer_.data(), buffer_.size());
    }
    if (count > 0) {
      unread_ = {buffer_.data(), static_cast<std::size_t>(count)};
      continue;
    }
    if (count == 0 || errno != EAGAIN) {
      return Error{decoder_.between_frames() ? "the guest closed its channel"
                                             : "the guest closed its channel within a frame",
                   EPIPE};
    }
    return std::nullopt;
  }
}

bool Channel::wait(Clock::time_point deadline, int wakeup) {
  return unread_.empty() && sleep(deadline, wakeup, POLLIN);
}

bool Channel::wait_without_receiving(Clock::time_point deadline, int wakeup) {
  return sleep(deadline, wakeup, 0);
}

bool Channel::sleep(Clock::time_point deadline, int wakeup, short events) {
  events = static_cast<short>(flush() ? events : events | POLLOUT);
  std::array<pollfd, 2> watched{
      {{events != 0 ? socket_.get() : -1, events, 0}, {wakeup, POLLIN, 0}}};
  const std::int64_t left = std::max<std::int64_t>((deadline - Clock::now()).count(), 0);
  const timespec timeout{left / std::nano::den, left % std::nano::den};
  signalled_ = ::ppoll(watched.data(), watched.size(), &timeout, nullptr) < 0;
  if ((watched[0].revents & POLLOUT) != 0) {
    flush();
  }
  return watched[1].revents != 0;
}

Expected<Frame> Channel::receive_until(Clock::time_point deadline) {
  flush();
  for (Spin spin;;) {
    if (std::optional<Frame> frame = CLOCHE_TAKE(receive())) {
      return *std::move(frame);
    }
    if (Clock::now() >= deadline) {
      return Error{"the guest did not answer in time", ETIMEDOUT};
    }
    if (!spin.again()) {
      wait(deadline, -1);
    }
  }
}

}  // namespace cloche
