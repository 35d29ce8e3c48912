#include "wire/streams.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

constexpr std::size_t kWindow = kStreamWindow;
constexpr std::size_t kPiece = CLOCHE_MAX_OUTPUT_FRAME;

bool will_pass(int code) { return code == EAGAIN || code == EINTR; }

}  // namespace

void watch_channel(Poller& poller, Channel& channel, bool receiving) {
  if (const int events = (channel.flush() ? 0 : POLLOUT) | (receiving ? POLLIN : 0); events != 0) {
    poller.watch(channel.fd(), static_cast<short>(events));
  }
}

bool Streams::is_stream_frame(const Frame& frame) {
  return frame.type >= CLOCHE_FRAME_STREAM_DATA && frame.type <= CLOCHE_FRAME_STREAM_REFUSE;
}

void Streams::add(std::uint32_t id, Fd source, Fd sink) {
  if (!source) {
    channel_->queue(CLOCHE_FRAME_STREAM_END, id, {});
  }
  if (!sink) {
    channel_->queue(CLOCHE_FRAME_STREAM_REFUSE, id, {});
  }
  if (source || sink) {
    streams_.insert_or_assign(id, Stream{std::move(source), std::move(sink)});
  }
}

void Streams::add(std::uint32_t id, Fd both) {
  set_nonblocking(both.get());
  Fd copy(::fcntl(both.get(), F_DUPFD_CLOEXEC, 0));
  add(id, std::move(both), std::move(copy));
}

void Streams::add_socket(std::uint32_t id, Fd socket) {
  add(id, std::move(socket));
  streams_.at(id).heeds_hang_up = true;
}

void Streams::finish(std::uint32_t id) {
  if (!sending(id)) {
    return;
  }
  Stream& stream = streams_.at(id);
  // With no writer left it ends by itself, and a terminal holds more than it would admit to.
  if (pollfd state{stream.source.get(), 0, 0}; ::poll(&state, 1, 0) > 0) {
    return;
  }
  int waiting = 0;
  ::ioctl(stream.source.get(), FIONREAD, &waiting);
  stream.left = static_cast<std::size_t>(waiting);
  if (waiting == 0) {
    channel_->queue(CLOCHE_FRAME_STREAM_END, id, {});
  }
}

void Streams::forget_host() {
  streams_.erase(streams_.lower_bound(kFirstConnection), streams_.lower_bound(kFirstGuestStream));
  for (auto& [id, stream] : streams_) {
    stream.in_flight = id < kFirstConnection ? 0 : stream.in_flight;
  }
}

bool Streams::sending(std::uint32_t id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() && found->second.source && found->second.left != 0U;
}

std::size_t Streams::unwritten(std::uint32_t id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() ? found->second.unwritten.size() : 0;
}

std::size_t Streams::count_from(std::uint32_t id) const {
  return static_cast<std::size_t>(std::distance(streams_.lower_bound(id), streams_.end()));
}

bool Streams::receiving(std::uint32_t id) const {
  const auto found = streams_.find(id);
  return found != streams_.end() && found->second.sink;
}

Expected<void> Streams::take(const Frame& frame) {
  const auto found = streams_.find(frame.id);
  if (found == streams_.end()) {
    return {};  // It crossed our own closing of the stream.
  }
  Stream& stream = found->second;
  if (frame.type == CLOCHE_FRAME_STREAM_CREDIT) {
    const auto credit = ByteReader(frame.payload).read<std::uint32_t>();
    if (!credit || *credit > stream.in_flight) {
      return fail("a stream got credit for bytes that were not sent");
    }
    stream.in_flight -= *credit;
  } else if (frame.type == CLOCHE_FRAME_STREAM_REFUSE) {
    ::shutdown(stream.source.get(), SHUT_RD);
    stream.source.reset();
  } else if (stream.sink) {
    if (stream.unwritten.size() + frame.payload.size() > kWindow) {
      return fail("a stream went past its window");
    }
    stream.unwritten += frame.payload;
    stream.peer_ended = stream.peer_ended || frame.type == CLOCHE_FRAME_STREAM_END;
    write(frame.id, stream);
  }
  if (!stream.source && !stream.sink) {
    streams_.erase(found);
  }
  return {};
}

void Streams::watch(Poller& poller) const {
  // The second test holds against a peer that gives credit without reading.
  const bool may_send = channel_->backlog() < 4 * kWindow;
  for (const auto& [id, stream] : streams_) {
    if (stream.left == 0U || (stream.in_flight < kWindow && may_send)) {
      poller.watch(stream.source.get(), POLLIN);
    }
    if (!stream.unwritten.empty()) {
      poller.watch(stream.sink.get(), POLLOUT);
    } else if (stream.heeds_hang_up && !stream.source) {
      poller.watch(stream.sink.get(), 0);
    }
  }
}

void Streams::pump(const Poller& poller) {
  for (auto& [id, stream] : streams_) {
    if (stream.heeds_hang_up && !stream.source && poller.ready(stream.sink.get(), 0)) {
      channel_->queue(CLOCHE_FRAME_STREAM_REFUSE, id, {});
      stream.sink.reset();
    }
    if ((stream.left == 0U || stream.in_flight < kWindow) && poller.ready(stream.source.get())) {
      read(id, stream);
    }
    if (poller.ready(stream.sink.get(), POLLOUT)) {
      write(id, stream);
    }
  }
  std::erase_if(streams_,
                [](const auto& entry) { return !entry.second.source && !entry.second.sink; });
}

void Streams::read(std::uint32_t id, Stream& stream) {
  std::array<char, kPiece> buffer;
  const bool dropping = stream.left == 0U;
  const std::size_t wanted =
      dropping ? kPiece
               : std::min({kPiece, kWindow - stream.in_flight, stream.left.value_or(kPiece)});
  const ssize_t count = ::read(stream.source.get(), buffer.data(), wanted);
  if (count > 0 && !dropping) {
    const auto size = static_cast<std::size_t>(count);
    channel_->queue(CLOCHE_FRAME_STREAM_DATA, id, {buffer.data(), size});
    stream.in_flight += size;
    if (stream.left && (*stream.left -= size) == 0) {
      channel_->queue(CLOCHE_FRAME_STREAM_END, id, {});
    }
  } else if (count == 0 || (count < 0 && !will_pass(errno))) {
    if (!dropping) {
      channel_->queue(CLOCHE_FRAME_STREAM_END, id, {});
    }
    stream.source.reset();
  }
}

void Streams::write(std::uint32_t id, Stream& stream) {
  if (!stream.unwritten.empty()) {
    const std::string& data = stream.unwritten;
    const ssize_t count = stream.heeds_hang_up
                              ? ::send(stream.sink.get(), data.data(), data.size(), MSG_NOSIGNAL)
                              : ::write(stream.sink.get(), data.data(), data.size());
    if (count > 0) {
      stream.unwritten.erase(0, static_cast<std::size_t>(count));
      channel_->queue(CLOCHE_FRAME_STREAM_CREDIT, id, bytes_of(static_cast<std::uint32_t>(count)));
    } else if (!will_pass(errno)) {
      channel_->queue(CLOCHE_FRAME_STREAM_REFUSE, id, {});
      stream.unwritten.clear();
      stream.peer_ended = true;
    }
  }
  if (stream.peer_ended && stream.unwritten.empty()) {
    ::shutdown(stream.sink.get(), SHUT_WR);
    stream.sink.reset();
  }
}

}  // namespace cloche
