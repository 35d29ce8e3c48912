#pragma once

#include <sys/types.h>

#include "base/fd.h"
#include "cloche/options.h"

namespace cloche::vm {

/// A new file of the guest's memory: `base`, which the process `qemu` has mapped privately, with
/// the pages that it has changed. The guest must be stopped.
///
/// QEMU's own way to save memory reads all of it, and so would fill every hole of `base`.
Expected<Fd> save_memory(pid_t qemu, int base, const Options& options);

}  // namespace cloche::vm
