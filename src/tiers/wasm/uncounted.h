#pragma once

#include <cstdint>

namespace cloche::wasm {

/// This much of the image's writable part is not counted against the memory limit.
inline constexpr std::uint64_t kUncountedImage = 12 << 20;

}  // namespace cloche::wasm
