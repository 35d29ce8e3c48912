// Whose request it is.
#pragma once

#include <optional>

#include "doors/e2b/admission.h"
#include "doors/server/tenants.h"

namespace cloche::server {

struct Visitor {
  /// The tenant's whose key, token or signature it has. With none, they are those that will refuse
  /// it.
  Tenants::Doors doors;
  /// Whether it has shown one.
  bool is_known = false;
  /// What those doors are to ask of it.
  http::Access access = {};
  /// Set if it is for one of E2B's sandboxes.
  std::optional<e2b::Address> address = {};
};

/// A request that goes into a sandbox loses any tenant's key that it has.
Expected<Visitor> identify(Tenants& tenants, const http::Access& access, http::Exchange& exchange);

}  // namespace cloche::server
