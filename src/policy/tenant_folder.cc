#include "policy/tenant_folder.h"

#include "base/errors.h"
#include "base/paths.h"

namespace cloche {

Expected<std::string> own_state_dir(const Options& options) {
  if (options.tenant.empty()) {
    return options.state_dir;
  }
  CLOCHE_TRY(check_tenant_name(options.tenant));
  return cat(CLOCHE_TAKE(state_folder(options.state_dir, kTenantsFolder)), '/', options.tenant);
}

Expected<void> check_tenant_name(std::string_view name) {
  constexpr std::size_t kLongestTenantName = 64;
  constexpr std::string_view kAllowed =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
  if (name.empty() || name.size() > kLongestTenantName || name[0] == '.' || name[0] == '-' ||
      name.find_first_not_of(kAllowed) != std::string_view::npos) {
    return fail(quote(name), " cannot name a tenant: use 1 to ", kLongestTenantName,
                " ASCII letters, digits, `_`, `.` and `-`, and start with neither of the last two");
  }
  return {};
}

}  // namespace cloche
