#pragma once

#include "base/errors.h"
#include "policy/traits.h"

namespace cloche {

/// Fails on a processor for which `tier`, which is gvisor or vm, has no machines.
inline Expected<void> check_processor_for([[maybe_unused]] Tier tier) {
#ifdef __x86_64__
  return {};
#else
  return fail("the ", traits_of(tier).name,
              " tier needs an x86-64 host: use the jail or wasm tier");
#endif
}

}  // namespace cloche
