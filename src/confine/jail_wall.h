// The walls of the jail tier, in the order in which they go up.
#pragma once

#include <sched.h>

#include <string_view>

#include "confine/jail_root.h"
#include "confine/limiter.h"

namespace cloche {

/// The jail's first process is forked into these.
inline constexpr int kJailNamespaces =
    CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS;

/// Confines that process for good. `monitor` is a socket on which its parent sends one byte when it
/// has mapped the user. `filter` is a seccomp program. After an error the caller must exit.
Expected<void> confine_jail(const JailPlan& plan, const JailUser& user, const Limiter& limiter,
                            RootSources& sources, std::string_view filter, int monitor);

/// Says what on this host may be forbidding user namespaces, and the narrowest cure.
Error explain_namespace_failure(const Error& failure);

}  // namespace cloche
