// A reverse proxy to the servers that run in a sandbox, and to other replicas.
#pragma once

#include <cstdint>

#include "http/exchange.h"
#include "session/computer/computer.h"

namespace cloche::service {

/// The guest sees this one request and no more of the client's connection, whose next request may
/// carry the key, unless the client asks for an upgrade and gets it. It is sent `target` as the
/// path and the query, and each header that `exchange` has not forgotten.
Expected<void> forward(Computer& computer, std::uint16_t port, std::string_view target,
                       http::Exchange& exchange);

/// The same to another replica. `more` replace the request's headers of their names. The body may
/// have been read whole.
Expected<void> forward_to_peer(Fd peer, const Headers& more, http::Exchange& exchange);

}  // namespace cloche::service
