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
  if (name.size() > kLongestTenantName || !is_word(name, "_.-")) {
    return fail(quote(name), " cannot name a tenant: use 1 to ", kLongestTenantName,
                " ASCII letters, digits, `_`, `.` and `-`, with a letter or a digit first");
  }
  return {};
}

}  // namespace cloche
