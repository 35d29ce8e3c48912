#pragma once

#include <string>

#include "base/fd.h"
#include "tiers/vm/kernel.h"

namespace cloche::vm {

/// An archive in memory of init, the modules of `kernel`, the agent and Cloche's kernels.
Expected<Fd> make_initramfs(const GuestKernel& kernel);

/// A hash of all that it would hold.
Expected<std::string> hash_initramfs(const GuestKernel& kernel);

}  // namespace cloche::vm
