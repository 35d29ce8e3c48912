#pragma once

#include <string_view>

#include "cloche/options.h"

namespace cloche {

/// Whether the text of a program shows that the wasm tier cannot run it. Nothing is run to find
/// out.
bool needs_native_tier(std::string_view code, Language language);

/// The tier for a one-shot run with the tier `auto`: wasm, unless the language, the code, a limit
/// on processes or a package needs the jail.
Tier choose_tier(std::string_view code, const Options& options);

}  // namespace cloche
