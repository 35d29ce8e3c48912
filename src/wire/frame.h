#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cloche/error.h"
#include "wire/protocol.h"

namespace cloche {

struct Frame {
  std::uint32_t type = 0;
  std::uint32_t id = 0;
  std::string payload;
  bool operator==(const Frame&) const = default;
};

/// Appends the header and the payload. The payload must be under 4 GiB.
void append_frame(std::string& out, std::uint32_t type, std::uint32_t id, std::string_view payload);

/// Cuts an untrusted stream into frames. A length is checked before anything is allocated for it.
class FrameDecoder {
 public:
  explicit FrameDecoder(std::uint64_t max_payload) : max_payload_(max_payload) {}
  void set_max_payload(std::uint64_t bytes) { max_payload_ = bytes; }

  /// Consumes `input` up to the end of one frame and returns that frame, or consumes all of it and
  /// returns nothing. After an error the stream is of no more use.
  Expected<std::optional<Frame>> feed(std::string_view& input);

  /// True if the stream may end here without cutting a frame.
  bool between_frames() const { return header_size_ == 0; }

 private:
  std::uint64_t max_payload_;
  cloche_frame_header header_{};
  std::size_t header_size_ = 0;
  std::string payload_;
};

}  // namespace cloche
