// The file systems of a virtual machine.
#pragma once

#include <cstdint>
#include <string>

#include "cloche/error.h"

namespace cloche::vm {

/// Makes the folder `path` if it is missing.
Expected<void> mount_at(const std::string& path, const char* type, unsigned long flags = 0,
                        const char* options = "");

/// Loads the drivers, and moves from the initramfs into the image, under a layer that takes `disk`
/// bytes. /dev and /sys must be mounted. /proc is left for the agent's pid namespace.
Expected<void> enter_image(std::uint64_t disk);

}  // namespace cloche::vm
