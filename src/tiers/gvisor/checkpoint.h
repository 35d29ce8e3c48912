// The files of runsc's checkpoint, on their way out of one jail and into another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fd.h"
#include "cloche/options.h"
#include "confine/jail_plan.h"

namespace cloche::gvisor {

/// As `SavedMachine::files`.
using StateFiles = std::map<std::string, Fd>;

/// Copies what runsc has written in the jail whose init is `launcher`. A file of more than
/// `largest` bytes is an error.
Expected<StateFiles> take_checkpoint(pid_t launcher, std::uint64_t largest, const Options& options);

/// Adds links to `files` to the plan. Returns what the launcher must get from `kFirstStateFile` on.
Expected<std::vector<Fd>> offer_checkpoint(const StateFiles& files, JailPlan& plan);

}  // namespace cloche::gvisor
