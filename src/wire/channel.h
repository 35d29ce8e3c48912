#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "base/spin.h"
#include "cloche/error.h"
#include "wire/frame.h"

namespace cloche {

/// The host's end of the stream to a guest. It never blocks on the guest, except in `wait`.
/// One thread uses it at a time.
class Channel {
 public:
  /// `socket` is a connected stream socket, or a device that does not block, such as a VM's port.
  /// Frames longer than `max_payload` are refused.
  Channel(Fd socket, std::uint64_t max_payload);
  void set_max_payload(std::uint64_t bytes) { decoder_.set_max_payload(bytes); }
  /// For a caller that waits on other descriptors too, in place of `wait`.
  int fd() const { return socket_.get(); }

  /// Adds a frame to what the next `flush` writes.
  void queue(std::uint32_t type, std::uint32_t id, std::string_view payload);
  /// Writes as much as the socket takes. True if nothing is left; else `wait` writes the rest.
  bool flush();
  /// How many bytes the guest has not taken yet.
  std::size_t backlog() const { return outgoing_.size() - sent_; }

  /// The next frame if it has arrived whole. An error if the stream is bad, or (with code EPIPE)
  /// if it has ended.
  Expected<std::optional<Frame>> receive();

  /// Sleeps until there may be something to receive, until `wakeup` (a descriptor, or -1) is
  /// readable, until a signal, or until `deadline`. True if `wakeup` is readable.
  bool wait(Clock::time_point deadline, int wakeup = -1);
  /// The same, for when the caller takes no more frames for now: they do not end the sleep.
  bool wait_without_receiving(Clock::time_point deadline, int wakeup);

  /// Whether a signal ended the last sleep.
  bool was_signalled() const { return signalled_; }

  /// Waits for the next frame. At `deadline` it fails with code ETIMEDOUT.
  Expected<Frame> receive_until(Clock::time_point deadline);

 private:
  bool sleep(Clock::time_point deadline, int wakeup, short events);

  Fd socket_;

  std::string outgoing_;
  std::size_t sent_ = 0;

  FrameDecoder decoder_;
  std::vector<char> buffer_;
  std::string_view unread_;
  bool signalled_ = false;
};

}  // namespace cloche
