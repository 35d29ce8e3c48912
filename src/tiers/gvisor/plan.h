// The jail in which runsc runs: all that it, and so the guest, can reach of the host.
#pragma once

#include <string>
#include <vector>

#include "confine/jail_plan.h"
#include "tiers/gvisor/runsc.h"

namespace cloche::gvisor {

/// One of `Options::mounts`.
struct Grant {
  /// Its name in `kGrants`. That follows from its path in the guest, so that a restored guest finds
  /// the files again that it has open.
  std::string name;
  RootEntry entry;
};

/// Each comes after those that hold it.
Expected<std::vector<Grant>> grants_of(const Options& options);

/// `image` is the folder of an unpacked one.
Expected<JailPlan> plan_jail(const Options& options, const Runsc& runsc, const std::string& image,
                             const std::vector<Grant>& grants);

/// A checkpoint loads only if each of its mounts is there. This adds an empty one for each of the
/// untrusted `names` that `grants` lacks.
Expected<void> add_withdrawn_grants(JailPlan& plan, const Value& names,
                                    const std::vector<Grant>& grants);

}  // namespace cloche::gvisor
