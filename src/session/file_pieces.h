#pragma once

#include <algorithm>
#include <cstdint>

#include "cloche/options.h"

namespace cloche {

/// Files cross in pieces, so that the guest holds no second copy of a large one, and its other
/// work never waits for long.
inline std::size_t piece_size(const Options& options) {
  return std::min<std::uint64_t>(options.max_message / 2, 1 << 20);
}

}  // namespace cloche
