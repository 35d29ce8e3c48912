#include "tiers/tiers.h"

#include "base/errors.h"
#include "tiers/jail/pool.h"
#include "tiers/machine/machine_sandbox.h"
#include "tiers/wasm/guests.h"
#include "tiers/wasm/pool.h"
#include "tiers/wasm/wasm_sandbox.h"

namespace cloche {

Expected<std::unique_ptr<Sandbox>> start_sandbox(const Options& options) {
  if (options.tier == Tier::kWasm) {
    wasm::WorkerSpec spec = CLOCHE_TAKE(wasm::find_guest(options, {}, options.fuel.has_value()));
    spec.reuse = options.reuse_workers ? spec.reuse : wasm::Reuse::kNothing;
    return CLOCHE_TAKE(wasm::WasmSandbox::start(options, spec, nullptr));
  }
  if (options.tier == Tier::kJail) {
    return take_jail_sandbox(options);
  }
  return CLOCHE_TAKE(MachineSandbox::start(options));
}

void end_idle_sandboxes() {
  wasm::end_idle_workers();
  end_idle_jails();
}

}  // namespace cloche
