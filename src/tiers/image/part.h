#pragma once

#include <string>

namespace cloche {

/// A large file that never changes and that many machines share, such as a root image or a kernel.
/// Stored state names it by its hash.
struct Part {
  /// Its SHA-256, in hexadecimal.
  std::string id;
  std::string path;
};

}  // namespace cloche
