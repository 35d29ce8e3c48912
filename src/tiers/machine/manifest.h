// All of a saved machine but the content of its files, as JSON.
#pragma once

#include <string>
#include <string_view>

#include "tiers/machine/machine.h"

namespace cloche {

inline constexpr std::size_t kLargestManifest = 1 << 20;

enum class PartPaths : std::uint8_t { kLeaveOut, kInclude };

std::string write_manifest(const SavedMachine& saved, PartPaths paths);

/// Reads untrusted text. The files have their names, and are not open yet.
Expected<SavedMachine> read_manifest(std::string_view text, PartPaths paths);

}  // namespace cloche
