// Requests that every replica answers for its own part, such as listings.
#pragma once

#include "doors/server/errands.h"

namespace cloche::server {

/// A list that lacked a replica's part would say that its sandboxes had ended, so while one is away
/// most of these are `replica_is_away`.
Expected<HttpResponse> gather(const service::replicas::Peers& peers, const HttpRequest& request,
                              Gathering how);

}  // namespace cloche::server
