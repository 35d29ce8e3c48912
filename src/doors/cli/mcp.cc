// `cloche mcp`: the MCP server, on standard input and output or on HTTP.
#include <sys/socket.h>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/fd.h"
#include "doors/cli/commands.h"
#include "doors/cli/serving.h"
#include "doors/cli/session_flags.h"
#include "doors/mcp/server/endpoint.h"
#include "http/access.h"
#include "http/listener.h"
#include "service/traces/activity.h"
#include "service/traces/exporter.h"
#include "wire/rpc/lines.h"

namespace cloche::cli {
namespace {

constexpr std::size_t kMostConnections = 512;
constexpr std::string_view kPath = "/mcp";

Options mcp_defaults() { return {.max_output = kOutputForModel}; }

struct McpFlags {
  SessionFlags session;
  std::optional<std::string> config, listen, tool_timeout, max_sessions;
  std::vector<std::string> approve, tiers, origins;
};

/// Finds what would make every call fail, or would let code answer its own approvals.
Expected<service::Handles::Setup> setup_of(const McpFlags& flags) {
  service::Handles::Setup setup{
      CLOCHE_TAKE(offer_of(CLOCHE_TAKE(flags.session.to_options(mcp_defaults())), flags.tiers)),
      !flags.approve.empty()};
  CLOCHE_TRY(setup.offer.check());
  CLOCHE_TRY(setup.check_hidden());
  CLOCHE_TRY(Session::open(CLOCHE_TAKE(setup.offer.choose({}, {}))));
  return setup;
}

Expected<void> serve_stdio(service::Handles::Setup sessions, service::Registry& registry,
                           mcp::Catalog& catalog, int stop) {
  rpc::LineWriter output(STDOUT_FILENO);
  rpc::Peer::Setup setup = mcp::peer_setup([&](std::string line) { output.send(std::move(line)); });
  setup.max_decoded = mcp::kLargestDecodedRequest;
  const auto peer = rpc::Peer::create(std::move(setup));
  const auto handshake = std::make_shared<mcp::Handshake>();
  const auto watch = catalog.watch([&] {
    if (handshake->done) {
      peer->notify(mcp::kToolsChanged, {});
    }
  });
  mcp::Server server(std::move(sessions), registry, catalog);
  server.attach(peer, handshake);
  auto ended = rpc::read_lines(STDIN_FILENO, mcp::kLargestRequest, *peer, stop);
  peer->close();
  if (char none = 0; ::recv(stop, &none, 1, MSG_DONTWAIT) != 0) {
    server.drain(kTimeAfterInput);
  }
  peer->cancel_incoming();
  return ended;
}

void serve_http(service::Handles::Setup sessions, service::Registry& registry,
                mcp::Catalog& catalog, int stop, http::Listener& listener,
                const std::vector<std::string>& origins) {
  const std::string key = chosen_key();
  const http::Access access{key.empty() ? random_hex(24) : key, origins};
  mcp::Server server(std::move(sessions), registry, catalog);
  mcp::Endpoint endpoint(server);
  http::Service routes{.explain = mcp::Endpoint::explain,
                       .max_body = mcp::kLargestRequest,
                       .max_connections = kMostConnections};
  routes.handle = [&](http::Exchange& exchange) {
    if (http::path_of(exchange.request()) != kPath) {
      routes.refuse(exchange, {404, cat("the endpoint is ", kPath)});
    } else if (const auto refusal = access.check(exchange.request())) {
      routes.refuse(exchange, *refusal);
    } else if (exchange.admit()) {
      const auto activity = service::traces::Activity::of_http(exchange.request());
      const service::traces::Acting acting(activity);
      endpoint.handle(exchange);
      activity->end_http(exchange.request().method, kPath, exchange.status());
    }
  };
  say(cat("serving MCP at ", listener.url(), kPath, " with the key ",
          key.empty() ? access.key : "in CLOCHE_API_KEY"));
  listener.serve(routes, stop);
}

Expected<int> serve(const McpFlags& flags) {
  service::Caps caps;
  CLOCHE_TRY(apply("--max-sessions", flags.max_sessions, parse_cap, caps.max_sandboxes));
  service::Handles::Setup setup = CLOCHE_TAKE(setup_of(flags));
  auto servers = CLOCHE_TAKE(upstreams_of(flags.config, setup.offer));
  const Duration tool_timeout =
      CLOCHE_TAKE(tool_timeout_of(flags.tool_timeout, setup.offer.options));
  std::optional<http::Listener> listener;
  if (flags.listen) {
    listener = CLOCHE_TAKE(http::Listener::open(*flags.listen));
  }
  const int stop = CLOCHE_TAKE(stop_on_signal());
  const service::traces::Export traces;
  mcp::Catalog catalog(std::move(servers), flags.approve, tool_timeout);
  service::Registry registry(caps);
  if (listener) {
    serve_http(std::move(setup), registry, catalog, stop, *listener, flags.origins);
  } else {
    CLOCHE_TRY(serve_stdio(std::move(setup), registry, catalog, stop));
  }
  return 0;
}

}  // namespace

Subcommand mcp_command() {
  const auto own = std::make_shared<McpFlags>();
  std::vector<Flag> flags{
      {"--config", "FILE", "An MCP client's config; code can call its servers' tools",
       &own->config},
      {"--approve", "GLOB", "Pause for a person's yes at these tools, such as 'files.write_*'",
       &own->approve},
      {"--tool-timeout", "TIME", "Such a tool's silence (default: 2/3 of --timeout)",
       &own->tool_timeout},
      {"--listen", "[HOST:]PORT", "Serve Streamable HTTP instead; HOST is 127.0.0.1 unless given",
       &own->listen},
      {"--allow-origin", "ORIGIN", "Admit HTTP requests from this web origin", &own->origins},
      {"--allow-tier", "TIER", "Let the model choose this tier too", &own->tiers},
      {"--max-sessions", "COUNT", "Beyond this, the longest unused one ends (default 64)",
       &own->max_sessions},
  };
  std::ranges::move(own->session.flags(mcp_defaults(), suits_server), std::back_inserter(flags));
  return {
      .name = "mcp",
      .summary = "Serve MCP: an interpreter for a model, with other servers' tools as functions",
      .footer =
          "In a client's configuration:\n"
          R"(  "cloche": {"command": "cloche", "args": ["mcp", "--config", "/path/to/servers.json"]})"
          "\nWith --listen, the bearer key is $CLOCHE_API_KEY, or else is made and shown.",
      .flags = std::move(flags),
      .run = [own] { return serve(*own); },
      .subcommands = mcp_login_commands(),
  };
}

}  // namespace cloche::cli
