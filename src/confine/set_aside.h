#pragma once

#include <string>

#include "cloche/error.h"

namespace cloche {

/// Renames what a guest has left at the absolute `path` to PATH.untrusted-N. False if there is
/// nothing. Where the guest has closed a folder on the way to its owner, this opens it again.
Expected<bool> set_aside(const std::string& path);

}  // namespace cloche
