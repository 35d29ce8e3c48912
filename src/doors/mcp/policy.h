// What the operator allows. A model chooses a language and a tier within it, and nothing else.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "cloche/options.h"

namespace cloche::mcp {

struct Policy {
  /// Its language and tier are the defaults.
  Options options;
  /// Starts with the default.
  std::vector<Tier> tiers;
  /// Sessions of the wasm tier go in the store, so that a pause can outlast this process.
  bool stores_sessions = false;
  std::size_t max_sessions = 64;

  /// Those that some allowed tier runs, starting with the default.
  std::vector<Language> languages() const;
  /// With no tier given, it takes the first that runs the language.
  Expected<Options> choose(Language language, std::optional<Tier> tier) const;
  /// Finds what would make every call fail, or would let code answer its own approvals.
  Expected<void> check() const;
};

}  // namespace cloche::mcp
