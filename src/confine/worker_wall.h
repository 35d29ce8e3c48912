// The second wall of the wasm tier: what a worker's own native code can still do.
#pragma once

#include <cstdint>
#include <vector>

#include "cloche/error.h"
#include "confine/seccomp.h"

namespace cloche {

/// The only system calls left to a worker whose channel is descriptor `channel`.
std::vector<SyscallRule> worker_syscalls(int channel);

/// Drops capabilities, but for those in the mask `kept`, and sets no_new_privs.
Expected<void> give_up_capabilities(std::uint32_t kept = 0);

/// Drops capabilities, sets no_new_privs, and closes the file system with Landlock where the kernel
/// has it. Descriptors that are already open keep working.
Expected<void> give_up_privileges();

/// Confines this process, which must have one thread, for good. It needs no root, namespace or
/// cgroup. `max_data_bytes` bounds its private writable memory. After an error the caller must
/// exit.
Expected<void> confine_worker(int channel, std::uint64_t max_data_bytes);

}  // namespace cloche
