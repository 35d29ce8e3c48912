// The host's runsc, and how it is told to run a guest.
#pragma once

#include <string>

#include "cloche/options.h"

namespace cloche::gvisor {

struct Runsc {
  /// The one that $CLOCHE_RUNSC names, or else the first on PATH. An error names the cure.
  static Expected<Runsc> find();

  /// Those that come before its command.
  Value flags() const;

  std::string path;
  /// As it gives it. A checkpoint loads only under the version that wrote it.
  std::string version;
};

/// The config.json of a container that runs init, with the limits of `options`.
std::string container_config(const Options& options);

}  // namespace cloche::gvisor
