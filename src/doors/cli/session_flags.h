#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cloche/options.h"
#include "doors/cli/command.h"

namespace cloche::cli {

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
