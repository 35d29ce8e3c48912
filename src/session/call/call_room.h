// How a call shares out the host's memory among the guest's values. Sizes are footprints
// (wire/footprint.h), and docs/reference/limits.md states these shares.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche {

class CallRoom {
 public:
  explicit CallRoom(std::uint64_t max_message) : max_message_(max_message) {}

  /// For one more value, beside the `held` displays and requests. A small one always fits.
  std::uint64_t beside(std::uint64_t held) const {
    const std::uint64_t whole = max_message_ * 11 / 2;
    return std::max(whole - std::min(whole, held), kLeast);
  }
  /// For all displays, so that they leave room for the result.
  std::uint64_t for_displays() const { return beside(0) / 2; }
  /// Once the open requests hold this much, the guest waits.
  std::uint64_t for_open_requests() const { return 2 * max_message_; }
  /// A call that waits for approval is copied to be shown and stored.
  std::uint64_t for_approval() const { return max_message_ * 3 / 2; }

  /// The payload of a `result` frame. If that is over `room`, its value becomes `opaque`. An error
  /// if it is malformed, or too large even without its value.
  Expected<Value> decode_result(std::string payload, std::uint64_t room) const;

  /// Why something of this `footprint` is refused.
  static std::string describe_excess(std::uint64_t footprint, std::uint64_t room);

 private:
  static constexpr std::uint64_t kLeast = 128 << 10;

  std::uint64_t max_message_;
};

}  // namespace cloche
