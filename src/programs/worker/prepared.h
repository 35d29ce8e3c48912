#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

namespace cloche::wasm {

/// What the latest CLOCHE_FRAME_PREPARE frames did to the image. A guest that starts from its image
/// and learns nothing but one frame always ends with the same memory. So these hold nothing of the
/// sessions that they were made for, and no session can change what another gets.
class PreparedStates {
 public:
  static constexpr std::size_t kLargest = 1 << 20;

  /// The patches for this payload, or null. They last until the next `add`.
  const std::string* find(std::string_view payload) const;
  /// Empty patches say that the frame is of no use.
  void add(std::string payload, std::string patches);

 private:
  struct State {
    std::string payload;
    std::string patches;
  };

  std::deque<State> states_;
  std::size_t bytes_ = 0;
};

}  // namespace cloche::wasm
