#include "wire/frame.h"

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "base/large_buffers.h"

namespace cloche {

static_assert(std::endian::native == std::endian::little, "the protocol is little-endian");

void append_frame(std::string& out, std::uint32_t type, std::uint32_t id,
                  std::string_view payload) {
  const cloche_frame_header header{static_cast<std::uint32_t>(payload.size()), type, id};
  out.append(reinterpret_cast<const char*>(&header), sizeof header);
  out += payload;
}

Expected<std::optional<Frame>> FrameDecoder::feed(std::string_view& input) {
  if (header_size_ < sizeof header_) {
    const std::size_t count =
        input.copy(reinterpret_cast<char*>(&header_) + header_size_, sizeof header_ - header_size_);
    input.remove_prefix(count);
    header_size_ += count;
    if (header_size_ < sizeof header_) {
      return std::nullopt;
    }
  }
  if (header_.length > max_payload_) {
    return fail("a frame of ", header_.length, " bytes is over the limit of ",
                describe_size(max_payload_));
  }
  reserve_large(payload_, header_.length);
  const std::size_t count = std::min<std::size_t>(input.size(), header_.length - payload_.size());
  payload_ += input.substr(0, count);
  input.remove_prefix(count);
  if (payload_.size() < header_.length) {
    return std::nullopt;
  }
  header_size_ = 0;
  return Frame{header_.type, header_.id, std::exchange(payload_, {})};
}

}  // namespace cloche
