// Workers that wait for a session. Each process has its own pool, and a worker's spec names its
// tenant, so a worker never passes from one to another.
#pragma once

#include <memory>

#include "tiers/wasm/worker_process.h"

namespace cloche::wasm {

/// A worker that holds its image and has been sent one `reseed`, and nothing else.
Expected<std::unique_ptr<WorkerProcess>> take_worker(const WorkerSpec& spec);

/// Takes back a worker that is between calls. It resets itself while the caller goes on.
void return_worker(std::unique_ptr<WorkerProcess> worker);

void end_idle_workers();

}  // namespace cloche::wasm
