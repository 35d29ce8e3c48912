// What the operator allows. A model chooses a language and a tier within it, and nothing else.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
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
  /// Counts a session against caps that it shares with others, for as long as the result lives.
  /// An error has the code EAGAIN if ending other sessions may help.
  std::function<Expected<std::shared_ptr<void>>(const Options&)> reserve = {};

  /// Those that some allowed tier runs, starting with the default.
  std::vector<Language> languages() const;
  /// With no tier given, it takes the first that runs the language.
  Expected<Options> choose(Language language, std::optional<Tier> tier) const;
  /// Finds what would make every call fail, or would let code answer its own approvals.
  Expected<void> check() const;
};

/// An error if a mount would show guests this part of the state folder.
Expected<void> check_hidden_from_guests(const Options& options, std::string_view part);

}  // namespace cloche::mcp
