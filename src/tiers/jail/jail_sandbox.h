#pragma once

#include <memory>

#include "tiers/sandbox.h"

namespace cloche {

/// A new jail whose kernel is ready for its first call. It takes nothing from the pool.
Expected<std::unique_ptr<Sandbox>> start_jail_sandbox(const Options& options);

}  // namespace cloche
