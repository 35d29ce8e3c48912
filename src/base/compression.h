#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/error.h"

namespace cloche {

/// One zstd frame, with its size and a checksum.
Expected<std::string> compress(std::string_view data);

/// An error if `frame` is not exactly one such frame, or (code EFBIG) if it holds over `limit`
/// bytes.
Expected<std::string> decompress(std::string_view frame, std::uint64_t limit);

}  // namespace cloche
