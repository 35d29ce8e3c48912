#pragma once

#include <string>
#include <string_view>

#include "cloche/error.h"

namespace cloche {

/// As 64 hexadecimal digits.
std::string sha256(std::string_view data);

/// The same for all of a file, which is read in pieces and whose position stays as it is.
Expected<std::string> sha256_of_file(int fd);

/// `bytes` bytes (at most 256) from the kernel's generator, in hexadecimal.
std::string random_hex(std::size_t bytes);

}  // namespace cloche
