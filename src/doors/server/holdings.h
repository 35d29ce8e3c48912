// What this replica says it has, for each of the kinds in errands.h.
#pragma once

#include "doors/server/tenants.h"
#include "service/replicas/directory.h"

namespace cloche::server {

/// `tenants` must outlive it.
service::replicas::Directory::Holdings holdings_of(Tenants& tenants);

}  // namespace cloche::server
