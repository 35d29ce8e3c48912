// Where this process is among the host's cgroups, and where its jails' cgroups go.
#pragma once

#include <map>
#include <string>

#include "cloche/error.h"

namespace cloche {

/// This process's cgroup folder for each v1 controller, and for "" in v2. A process that
/// `prepare_cgroup` has moved counts as being in the cgroup that it came from.
using OwnCgroups = std::map<std::string, std::string, std::less<>>;
Expected<OwnCgroups> own_cgroups();

/// Whether the children of this cgroup v2 folder can limit memory and processes.
bool hands_out_limits(const std::string& folder);

/// Tries to make that true of `named`, or if that is empty of this process's own cgroup, provided
/// that it is delegated. Linux allows it only for a cgroup that holds no process, so if this
/// process is in it, all of its processes move to a new leaf. Any thread may call this, at any
/// time.
void prepare_cgroup(const std::string& named);

}  // namespace cloche
