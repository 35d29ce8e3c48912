// What on a host forbids a jail, and which of the files in deploy/ cures it.
#pragma once

#include <string>

#include "cloche/error.h"

namespace cloche {

/// What confines a process, as far as it can tell.
struct HostRules {
  /// kernel.unprivileged_userns_clone is 0.
  bool namespaces_are_off = false;
  /// kernel.apparmor_restrict_unprivileged_userns is 1.
  bool namespaces_need_profile = false;
  bool has_seccomp_filter = false;
  /// Such as "docker-default (enforce)".
  std::string apparmor_label = {};
  /// The path of cloche-jail, beside which deploy/ is installed.
  std::string program = {};
};

/// The cause and the narrowest cure, for a step of a jail's set-up that failed with errno `code`.
std::string cure_for(int code, const HostRules& rules);

/// Adds that to the error of a step that only the host's rules can make fail. For cloche-jail.
Error explain_namespace_failure(const Error& failure);

}  // namespace cloche
