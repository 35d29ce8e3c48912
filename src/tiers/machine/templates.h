// Machines that were saved just after they booted, from which sessions start. They are in the
// cache.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tiers/machine/machine.h"

namespace cloche {

using TemplateMaker = std::function<Expected<std::shared_ptr<const SavedMachine>>()>;

/// The template with this identity. If there is none, one caller on this host runs `make`, and the
/// others wait. That drops the templates that have gone unused the longest.
Expected<std::shared_ptr<const SavedMachine>> provide_template(const std::string& identity,
                                                               const Options& options,
                                                               const TemplateMaker& make);

/// For one that does not start. Machines that run from it are not disturbed.
void discard_template(const std::string& identity, const Options& options);

}  // namespace cloche
