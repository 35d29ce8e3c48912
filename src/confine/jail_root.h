// A jail's file system.
#pragma once

#include <vector>

#include "base/fd.h"
#include "confine/jail_plan.h"
#include "confine/jail_user.h"

namespace cloche {

/// For each entry of a plan: its source as a detached mount, once that has been taken.
using RootSources = std::vector<Fd>;

/// From outside. If the guest leaves root, it could not use what root grants it, so this takes
/// those sources as mounts on which their owner's files are the guest's.
Expected<RootSources> take_granted_sources(const std::vector<RootEntry>& root, JailUser& user);
/// In a new mount namespace, still as the caller: takes the other sources.
Expected<void> take_remaining_sources(const std::vector<RootEntry>& root, RootSources& sources);

/// Builds the root and moves into it. No mount of the host's is left in the namespace.
Expected<void> enter_root(const JailPlan& plan, RootSources& sources);

/// From outside: shows `entry` in the running jail whose init is `init`.
Expected<void> attach_to_jail(pid_t init, const RootEntry& entry, JailUser& user);

}  // namespace cloche
