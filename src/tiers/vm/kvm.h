// Whether KVM works here. That /dev/kvm opens does not tell: on some hosts every guest then hangs.
#pragma once

#include <cstdint>

#include "cloche/options.h"

namespace cloche {

enum class KvmVerdict : std::uint8_t { kMayBeCached, kFresh };

/// Succeeds if a guest boots under KVM within ten seconds. The verdict is cached for this host,
/// QEMU and guest kernel. The error says what to use instead. Of `options`, only `state_dir`
/// counts.
Expected<void> check_kvm(const Options& options, KvmVerdict verdict = KvmVerdict::kMayBeCached);

}  // namespace cloche
