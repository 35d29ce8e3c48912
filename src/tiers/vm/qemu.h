// One QEMU process, in a jail.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tiers/jail/jail.h"
#include "tiers/vm/descriptors.h"
#include "tiers/vm/settings.h"

namespace cloche::vm {

/// $CLOCHE_QEMU, or else the one on PATH. An error, with the cure, if it is missing.
Expected<std::string> find_qemu();

class Qemu {
 public:
  struct Launch {
    Settings settings;
    std::vector<std::string> arguments;
    /// The host's file for each path in the jail.
    std::map<std::string_view, std::string> files;
    /// But for `kKvmFd` and `kConsoleFd`, which are added.
    std::map<Descriptor, int> descriptors;
  };

  /// `channel` closes when QEMU ends.
  static Expected<Qemu> start(const Launch& launch, Fd channel);

  Jail& jail() { return *jail_; }
  /// Ends it, if it has not ended, and says what ended it.
  Death end();
  /// What follows the last `label` on the guest's console, up to the end of that line.
  std::optional<std::string> console_line(std::string_view label) const;

 private:
  Qemu() = default;

  std::uint64_t memory_limit_ = 0;
  Fd console_;
  /// QEMU's own standard error.
  Fd complaints_;
  std::unique_ptr<Jail> jail_;
};

}  // namespace cloche::vm
