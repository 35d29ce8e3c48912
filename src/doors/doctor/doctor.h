// cloche doctor: whether each tier works on this host, and whether its limits and walls hold.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cloche/options.h"

namespace cloche::doctor {

/// What came of running into one limit or wall.
struct Finding {
  std::string name;
  std::string set;
  /// It may quote the guest.
  std::string measured;
  /// This never depends on how long anything took.
  bool held = false;
};

struct TierReport {
  Tier tier = Tier::kWasm;
  /// Why the tier does not work here, with the cure. Empty if it works.
  std::string problem = {};
  /// What is weaker on this host than it could be, each with its cure.
  std::vector<std::string> notes = {};
  std::vector<Finding> findings = {};
};

/// Of `where` it takes the tier, `accel`, `image` and `state_dir`. It calls `progress` once it
/// knows whether the tier works, and again after each finding. An error if the host's side of the
/// probes cannot be set up. It sets a variable of the environment, so no other thread may be
/// reading that.
Expected<TierReport> examine(const Options& where,
                             const std::function<void(const TierReport&)>& progress);

/// The lines that `progress` has added: the heading if there is no finding, else the last finding.
std::string describe_latest(const TierReport& report);
Value to_value(const TierReport& report);

}  // namespace cloche::doctor
