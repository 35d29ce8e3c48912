// What a remote client may ask for: what the operator gave, or less. A refusal has the code EPERM.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "doors/rpc/remote.h"

namespace cloche::rpc {

/// The operator's options, narrowed by the client's `options` object, and resolved. Only a one-shot
/// run has `code`, by which the tier "auto" chooses.
Expected<Options> narrow_options(const RemotePolicy& policy, const Value& json,
                                 std::optional<std::string_view> code = std::nullopt);

Expected<void> check_call_limits(const RemotePolicy& policy, const RunOptions& call);
Expected<void> check_packages(const RemotePolicy& policy, const std::vector<std::string>& packages);

}  // namespace cloche::rpc
