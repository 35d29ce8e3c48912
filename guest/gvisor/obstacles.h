// runsc ends the machine even when a checkpoint fails. So init looks for the known causes first.
#pragma once

#include <functional>
#include <string>

#include "cloche/error.h"

namespace cloche::gvisor {

/// An error, with the cure, if one of the guest's processes stands in the way of a checkpoint.
/// `is_lost` says whether a path lies in a mount that no longer has it. It is empty with no mounts.
Expected<void> check_for_obstacles(const std::function<bool(const std::string&)>& is_lost);

}  // namespace cloche::gvisor
