#pragma once

#include <string>
#include <string_view>

namespace cloche {

/// As 64 hexadecimal digits.
std::string sha256(std::string_view data);

/// `bytes` bytes (at most 256) from the kernel's generator, in hexadecimal.
std::string random_hex(std::size_t bytes);

}  // namespace cloche
