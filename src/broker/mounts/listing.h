#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/fd.h"

namespace cloche {

struct FolderPage {
  struct Item {
    std::string name;
    /// The S_IFMT bits.
    mode_t type = 0;
    std::uint64_t inode = 0;
  };
  /// Without "." and "..".
  std::vector<Item> items;
  /// The file system's own position, which is good for any descriptor of the same folder.
  std::optional<std::int64_t> next;
};

inline constexpr std::size_t kLargestPage = 64 << 10;

/// The entries from `cursor` (0 at first) on that fit in `bytes` of the kernel's records.
Expected<FolderPage> read_folder(const Fd& folder, std::int64_t cursor, std::size_t bytes);

}  // namespace cloche
