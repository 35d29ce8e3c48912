// The host's own programs do follow symlinks, so a guest must not make one that leads out of its
// mount, whether by writing it or by moving it.
#pragma once

#include <string>
#include <string_view>

#include "broker/mounts/tree.h"

namespace cloche {

/// The target of the symlink at `path`, as the guest may know it. EACCES if it leads out.
Expected<std::string> visible_link_target(const MountedTree& tree, std::string_view path);

/// EPERM unless a symlink at `path` with this target certainly stays inside.
Expected<void> check_new_link(std::string_view path, std::string_view target);

/// EPERM if giving what is at `from` the name `to` would make a symlink in it lead out. EXDEV,
/// which makes programs copy instead, if it is too large to search.
Expected<void> check_move(const MountedTree& tree, std::string_view from, std::string_view to);

}  // namespace cloche
