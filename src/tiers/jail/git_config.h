#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cloche {

/// The values that the text of a git config file gives to `key`, in any section, as git would read
/// them. `key` is in lower case. A line that git would refuse is passed over.
std::vector<std::string> git_config_values(std::string_view text, std::string_view key);

}  // namespace cloche
