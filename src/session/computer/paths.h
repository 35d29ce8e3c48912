#pragma once

#include <string>
#include <string_view>

#include "cloche/error.h"

namespace cloche::computer {

/// Where default contexts, and the relative paths of E2B's clients, start. Every computer has it.
inline constexpr std::string_view kHome = "/home/user";

/// A guest's path from its root, with no ".", ".." or needless slash. EINVAL if it cannot be one.
Expected<std::string> absolute_path(std::string_view path);

/// The path of what the guest lists as `name` in `folder`. An error if that is not a plain name.
Expected<std::string> path_of_entry(const std::string& folder, std::string_view name);

}  // namespace cloche::computer
