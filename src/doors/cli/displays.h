#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloche/value.h"

namespace cloche::cli {

/// Writes the richest form of each display to a new file in `folder`, or else in a new temporary
/// folder, and says where on standard error. It says so too if it cannot. No file is replaced, and
/// the guest has no say in a name.
void save_displays(const std::vector<Value>& displays, const std::optional<std::string>& folder);

}  // namespace cloche::cli
