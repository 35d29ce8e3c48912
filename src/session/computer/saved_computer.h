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
  /// A session's snapshot, a packed machine, or a saved jail.
  std::string_view content;
};

/// What a server stores for a computer that is to start anew. It takes empty content for damage.
inline constexpr std::string_view kNothingSaved = "nothing";

/// What the content is to follow.
std::string snapshot_header(Tier tier, bool has_memory);

/// Reads untrusted bytes. EINVAL unless they are of this tier.
Expected<SavedComputer> read_saved_computer(std::string_view bytes, Tier tier);

}  // namespace cloche::computer
