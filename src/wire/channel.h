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
#include "wire/frame_link.h"

namespace cloche {

/// One end of a stream of frames, on a descriptor.
class Channel final : public FrameLink {
 public:
  /// `socket` is a connected stream socket, or a device that does not block, such as a VM's port.
  /// Frames longer than `max_payload` are refused.
  Channel(Fd socket, std::uint64_t max_payload);
  void set_max_payload(std::uint64_t bytes) { decoder_.set_max_payload(bytes); }
  /// For a caller that waits on other descriptors too, in place of `wait`.
  int fd() const { return socket_.get(); }

  void queue(std::uint32_t type, std::uint32_t id, std::string_view payload) override;
  /// As `queue`, with no second copy of a large payload.
  void queue_owned(std::uint32_t type, std::uint32_t id, std::string payload);
  bool flush() override;
  std::size_t backlog() const override { return outgoing_.size() - sent_; }
  Expected<std::optional<Frame>> receive() override;
  bool wait(Clock::time_point deadline, int wakeup) override;
  bool wait_without_receiving(Clock::time_point deadline, int wakeup) override;
  bool was_signalled() const override { return signalled_; }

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
