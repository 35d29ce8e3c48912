// Where a tenant's own things are kept.
#pragma once

#include <string>

#include "cloche/options.h"

namespace cloche {

/// The part of a state folder that holds a folder for each tenant.
inline constexpr const char* kTenantsFolder = "tenants";

/// The state folder for stored sessions, sandboxes and histories. Without a tenant it is
/// `options.state_dir` itself, which also holds the guests, parts and packages of all tenants.
Expected<std::string> own_state_dir(const Options& options);

/// An error unless a tenant, and so a folder, can have this name.
Expected<void> check_tenant_name(std::string_view name);

}  // namespace cloche
