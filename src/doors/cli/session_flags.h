#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "cloche/options.h"
#include "doors/cli/command.h"

namespace cloche::cli {

/// Sets `target` if the flag was given. An error names the flag.
template <typename Target, typename Parse>
Expected<void> apply(std::string_view flag, const std::optional<std::string>& text, Parse parse,
                     Target& target) {
  if (text) {
    auto parsed = parse(*text);
    if (!parsed) {
      return fail(flag, ": ", parsed.error().message);
    }
    target = *std::move(parsed);
  }
  return {};
}

/// The flags that every command with a sandbox shares, as they were typed.
struct SessionFlags {
  std::optional<std::string> language, tier, timeout, cpu_time, fuel, memory, disk, processes,
      max_output, session, state_dir, image, accel;
  std::vector<std::string> mounts, allow_hosts, secrets, env, packages;

  /// The flags point into this object.
  std::vector<Flag> flags();
  /// Applies the flags that were given to `options`. An error names the flag at fault.
  Expected<Options> to_options(Options options = {}) const;
};

}  // namespace cloche::cli
