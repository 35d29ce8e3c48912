// JSON-RPC over WebSocket, for clients that the operator's offer binds.
#pragma once

#include <cstdint>

#include "http/exchange.h"
#include "service/tenant.h"

namespace cloche::rpc {

/// What the requests of a remote client that are in progress may hold, beyond its largest one.
inline constexpr std::uint64_t kMostBacklog = 256 << 20;

/// The longest message that a client may send: the operator's cap, up to 256 MiB.
std::uint64_t max_request_of(const service::Caps& caps);

/// Answers a request for /rpc that has shown the key, from the WebSocket handshake on. Returns when
/// the socket has ended and those of its sessions that are not kept are closed. It ends when it has
/// had no message, and no request in progress, for the idle timeout.
void serve_remote(http::Exchange& exchange, service::Tenant& tenant);

}  // namespace cloche::rpc
