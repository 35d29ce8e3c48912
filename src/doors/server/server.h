// `cloche serve`: E2B's and LangSmith's APIs, MCP and JSON-RPC on one port.
#pragma once

#include <functional>

#include "doors/e2b/settings.h"
#include "doors/mcp/client/catalog.h"
#include "http/access.h"
#include "http/listener.h"
#include "service/replicas/peers.h"

namespace cloche::server {

struct Setup {
  Offer offer;
  service::Caps caps = {};
  e2b::Settings e2b = {};
  /// Replaces the offer's `max_output` for MCP, whose results a model reads.
  std::optional<std::uint64_t> mcp_output = {};
  bool stores_mcp_sessions = false;
  http::Access access = {};
  /// The folder of tenants' keys. Empty: the one in the state folder.
  std::string keys = {};
  /// With no entries, the server has no other replicas.
  service::replicas::Peers::Setup peers = {};
  Duration time_to_drain = std::chrono::seconds(5);
  /// Runs once nothing can keep the server from starting.
  std::function<void()> on_ready;
};

/// Refuses a setup that is unsafe, or whose default sandbox cannot start. It may have to install
/// that sandbox's packages, which can take minutes. Nothing is lost if the process ends meanwhile.
Expected<void> try_default(const Setup& setup);

/// Serves until `stop` is readable or hung up, and returns when every sandbox has gone. It is an
/// error if the setup is unsafe, or if a sandbox that was to pause could not be saved whole.
Expected<void> run_server(const Setup& setup, mcp::Catalog& catalog, http::Listener& listener,
                          int stop);

}  // namespace cloche::server
