// The descriptors that QEMU starts with. It opens no file of the host's for writing.
#pragma once

namespace cloche::vm {

/// They follow `kJailFirstExtra`. One that a machine does not need is /dev/null.
enum Descriptor : int {
  kKvmFd = 6,
  kMonitorFd,
  kConsoleFd,
  kInitramfsFd,
  /// These two are read-only, since other machines start from them too.
  kMemoryFd,
  kDiskFd,
  kDiskChangesFd,
  kDevicesInFd,
  kDevicesOutFd,
  kPastDescriptors,
};

/// With a number after it, this is a path that QEMU opens as a copy of that descriptor.
inline constexpr const char* kDescriptorPath = "/dev/cloche/";

}  // namespace cloche::vm
