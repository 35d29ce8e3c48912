#include "confine/host_cures.h"

#include <sys/prctl.h>

#include <filesystem>
#include <vector>

#include "base/errors.h"
#include "base/fd.h"

namespace cloche {
namespace {

std::string setting_at(const char* path) {
  const auto text = read_file(path, 4096);
  return text ? std::string(trim(*text)) : "";
}

HostRules rules_of_this_process() {
  std::error_code ignored;
  return {.namespaces_are_off = setting_at("/proc/sys/kernel/unprivileged_userns_clone") == "0",
          .namespaces_need_profile =
              setting_at("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1",
          .has_seccomp_filter = ::prctl(PR_GET_SECCOMP) > 0,
          .apparmor_label = setting_at("/proc/self/attr/apparmor/current"),
          .program = std::filesystem::read_symlink("/proc/self/exe", ignored)};
}

}  // namespace

std::string cure_for(int code, const HostRules& rules) {
  if (code == ENOSPC) {
    return "a limit in /proc/sys/user is 0 or used up: raise user.max_user_namespaces, or its "
           "like, with sysctl";
  }
  if (rules.namespaces_are_off) {
    return "they are switched off: set kernel.unprivileged_userns_clone=1 with sysctl";
  }
  const std::string deploy = rules.program.substr(0, rules.program.rfind('/') + 1) + "deploy/";
  const std::string& label = rules.apparmor_label;
  // Ubuntu gives this label to a process that has made a namespace without a profile.
  const bool is_confined =
      label.ends_with("(enforce)") && !label.starts_with("unprivileged_userns");
  // A container has both a filter and a profile, and each would hide the other's refusal.
  std::vector<std::string> cures;
  if (rules.has_seccomp_filter && code != EACCES) {
    cures.push_back(
        cat("a seccomp filter, such as Docker's default, may forbid what it does in "
            "them: use --security-opt seccomp=",
            deploy, "seccomp.json"));
  }
  if (is_confined && !label.starts_with("cloche-")) {
    cures.push_back(cat("the AppArmor profile ", quote(label.substr(0, label.rfind(' '))),
                        " may forbid its mounts: load ", deploy,
                        "apparmor/cloche-container on the host, and use --security-opt "
                        "apparmor=cloche-container"));
  } else if (rules.namespaces_need_profile && !label.starts_with("cloche-")) {
    cures.push_back(cat("AppArmor restricts them: install ", deploy,
                        "apparmor/cloche-jail, and see that it names ", rules.program));
  }
  return cures.empty() ? "a security module or a chroot may forbid them: see the kernel's log"
                       : join(cures, "; and ");
}

Error explain_namespace_failure(const Error& failure) {
  return fail(failure.message, ". The jail needs user namespaces, and ",
              cure_for(failure.system_code, rules_of_this_process()), ". The wasm tier needs none");
}

}  // namespace cloche
