// Enforces the retention of a server's histories, also of those that nobody uses any more.
#pragma once

#include <thread>

#include "policy/offer.h"

namespace cloche::service {

/// It sweeps the folders of all tenants, revoked ones too, now and until the thread is destroyed.
/// An error if a mount would show code the histories.
Expected<std::jthread> keep_histories(const Offer& offer);

}  // namespace cloche::service
