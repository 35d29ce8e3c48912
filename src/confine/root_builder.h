// Puts the entries of a plan into a new root.
#pragma once

#include <sys/types.h>

#include <array>
#include <string>

#include "base/fd.h"
#include "confine/jail_plan.h"

namespace cloche {

/// Opens with O_PATH. A last component that is a link is the link itself; any other fails.
Fd open_without_links(int folder, const std::string& path);

/// Puts the detached mount `tree` over `place`. On failure errno says why.
bool mount_on(const Fd& tree, const Fd& place);

/// Makes things beneath the new root, and never in a folder of the host's. It keeps the last
/// entry's folder open, so nothing else may mount over that folder, or above it, between two
/// entries.
class RootBuilder {
 public:
  /// `own_devices` are the file systems that were made for the jail.
  RootBuilder(Fd root, std::array<dev_t, 2> own_devices)
      : root_(std::move(root)), own_devices_(own_devices) {}

  /// `source` is the detached mount to show there, if the entry has one.
  Expected<void> add(const RootEntry& entry, const Fd& source);

 private:
  // On failure errno says why.
  bool enter_folder_of(const std::string& path);
  bool put(const RootEntry& entry, const Fd& source) const;

  Fd root_;
  std::array<dev_t, 2> own_devices_;
  Fd folder_;
  std::string folder_path_;
  bool folder_is_own_ = false;
};

}  // namespace cloche
