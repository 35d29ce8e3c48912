// The stored form of a computer: a header, and then what its tier makes of it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "cloche/options.h"

namespace cloche::computer {

struct SavedComputer {
  /// False: processes and contexts are not to outlast the restore.
  bool has_memory = false;
  /// A session's snapshot, a packed machine, or a jail's archive in pieces.
  std::string_view content;
};

/// What the content is to follow.
std::string snapshot_header(Tier tier, bool has_memory);

/// Reads untrusted bytes. EINVAL unless they are of this tier.
Expected<SavedComputer> read_saved_computer(std::string_view bytes, Tier tier);

/// The most that one piece of an archive holds.
inline constexpr std::size_t kLargestPiece = 8 << 20;

/// Compresses `piece`. An empty one marks the end.
Expected<void> append_piece(std::string& content, std::string_view piece);

/// Gives each piece of untrusted `content` to `take`. EFBIG once they hold over `limit` bytes.
Expected<void> read_pieces(std::string_view content, std::uint64_t limit,
                           const std::function<Expected<void>(std::string_view)>& take);

}  // namespace cloche::computer
