#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"

namespace cloche {

enum class Lock : std::uint8_t {
  kExclusive,
  kShared,
  /// Does not wait. If another has any lock on the file, the error's code is EWOULDBLOCK.
  kExclusiveIfFree,
};

/// Waits for a lock on the file `path`, which is made if need be. The lock lasts as long as the
/// descriptor, and holds among threads as it does among processes.
Expected<Fd> lock_file(const std::string& path, Lock kind = Lock::kExclusive);

/// The same for a file that must exist, and need not be writable.
Expected<Fd> lock_existing_file(const std::string& path, Lock kind);

}  // namespace cloche
