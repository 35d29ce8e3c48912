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

/// Seccomp programs.
struct JailFilters {
  /// Empty if the jail has no deputy.
  std::string_view with_deputy;
  /// Also for within a container that has taken the one listener that a process may have.
  std::string_view alone;
};

/// Confines that process for good. `monitor` is a socket on which its parent sends one byte when it
/// has mapped the user, and is sent the filter's listener. After an error the caller must exit.
Expected<void> confine_jail(const JailPlan& plan, const JailUser& user, const Limiter& limiter,
                            RootSources& sources, const JailFilters& filters, int monitor);

}  // namespace cloche
