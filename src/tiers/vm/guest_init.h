// What the host and a virtual machine's init (guest/vm/) agree on.
#pragma once

#include <string_view>

namespace cloche::vm {

/// In the initramfs. Modules are loaded in the order of their names.
inline constexpr std::string_view kInitAgent = "/cloche-agent";
inline constexpr std::string_view kInitKernels = "/kernels";
inline constexpr std::string_view kInitModules = "/modules";

/// Numbers on the kernel's command line, which init gets as variables.
inline constexpr const char* kMemoryVariable = "cloche_memory";
inline constexpr const char* kDiskVariable = "cloche_disk";
inline constexpr const char* kProcessesVariable = "cloche_processes";
/// If this is set, init only says `kSaidBooted`.
inline constexpr const char* kProbeVariable = "cloche_probe";

/// Init's last words, on the serial console. The guest's root can say the same.
inline constexpr std::string_view kSaidBooted = "cloche-init: booted";
inline constexpr std::string_view kSaidOutOfMemory = "cloche-init: out of memory";
/// The agent's wait status follows.
inline constexpr std::string_view kSaidEnded = "cloche-init: ended: ";
/// A message follows.
inline constexpr std::string_view kSaidFailed = "cloche-init: failed: ";

}  // namespace cloche::vm
