// `cloche mcp`: the MCP server, on standard input and output or on HTTP.
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdlib>

#include "base/crypto.h"
#include "base/errors.h"
#include "doors/cli/commands.h"
#include "doors/cli/session_flags.h"
#include "doors/http/access.h"
#include "doors/http/listener.h"
#include "doors/mcp/endpoint.h"
#include "doors/rpc/lines.h"

namespace cloche::cli {
namespace {

/// About 4,000 tokens.
constexpr std::uint64_t kOutputForModel = 16 << 10;
constexpr std::size_t kMostConnections = 512;
constexpr std::string_view kPath = "/mcp";
/// Requests piped in from a file get their answers, and a client that has gone holds nothing up.
constexpr std::chrono::seconds kTimeAfterInput{2};

struct McpFlags {
  SessionFlags session;
  std::optional<std::string> config, listen, tool_timeout, max_sessions;
  std::vector<std::string> approve, tiers, origins;
};

/// A descriptor that hangs up at SIGINT, SIGTERM or SIGHUP. A second signal ends the process.
Expected<int> stop_on_signal() {
  static volatile std::sig_atomic_t signalled_end = -1;
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  signalled_end = theirs.release();
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { ::shutdown(signalled_end, SHUT_RDWR); };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    if (::sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN) {
      ::sigaction(signal, &action, nullptr);
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  return ours.release();
}

Expected<mcp::Policy> policy_of(const McpFlags& flags) {
  mcp::Policy policy{
      .options = CLOCHE_TAKE(flags.session.to_options({.max_output = kOutputForModel})),
      .stores_sessions = !flags.approve.empty()};
  policy.tiers = {policy.options.tier};
  for (const std::string& name : flags.tiers) {
    const auto tier = parse_tier(name);
    if (!tier) {
      return fail("--allow-tier: ", tier.error().message);
    }
    if (std::ranges::count(policy.tiers, *tier) == 0) {
      policy.tiers.push_back(*tier);
    }
  }
  if (const auto& text = flags.max_sessions) {
    const char* end = text->data() + text->size();
    const auto parsed = std::from_chars(text->data(), end, policy.max_sessions);
    if (parsed.ec != std::errc() || parsed.ptr != end || policy.max_sessions == 0) {
      return fail("--max-sessions: ", quote(*text), " is not a whole number above 0");
    }
  }
  CLOCHE_TRY(policy.check());
  return policy;
}

Expected<Duration> tool_timeout_of(const McpFlags& flags, const Options& options) {
  if (!flags.tool_timeout) {
    // Code can catch a timeout only if some of its own time is left.
    return options.timeout / 3 * 2;
  }
  const auto time = parse_duration(*flags.tool_timeout);
  if (!time || *time <= Duration::zero()) {
    return fail("--tool-timeout: ", time ? "it must be more than zero" : time.error().message);
  }
  return std::min(*time, options.timeout);
}

Expected<void> serve_stdio(mcp::Policy policy, mcp::Catalog& catalog, int stop) {
  rpc::LineWriter output(STDOUT_FILENO);
  const auto peer =
      rpc::Peer::create(mcp::peer_setup([&](std::string line) { output.send(std::move(line)); }));
  const auto handshake = std::make_shared<mcp::Handshake>();
  const auto watch = catalog.watch([&] {
    if (handshake->done) {
      peer->notify(mcp::kToolsChanged, {});
    }
  });
  mcp::Server server(std::move(policy), catalog);
  server.attach(peer, handshake);
  auto ended = rpc::read_lines(STDIN_FILENO, mcp::kLargestRequest, *peer, stop);
  peer->close();
  if (char none = 0; ::recv(stop, &none, 1, MSG_DONTWAIT) != 0) {
    server.drain(kTimeAfterInput);
  }
  peer->cancel_incoming();
  return ended;
}

void serve_http(mcp::Policy policy, mcp::Catalog& catalog, int stop, http::Listener& listener,
                const std::vector<std::string>& origins) {
  const char* chosen = std::getenv("CLOCHE_API_KEY");
  const bool is_made = chosen == nullptr || *chosen == '\0';
  const http::Access access{is_made ? random_hex(24) : chosen, origins};
  mcp::Server server(std::move(policy), catalog);
  mcp::Endpoint endpoint(server);
  http::Service service{.explain = mcp::Endpoint::explain,
                        .max_body = mcp::kLargestRequest,
                        .max_connections = kMostConnections};
  service.handle = [&](http::Exchange& exchange) {
    if (http::path_of(exchange.request()) != kPath) {
      service.refuse(exchange, {404, cat("the endpoint is ", kPath)});
    } else if (const auto refusal = access.check(exchange.request())) {
      service.refuse(exchange, *refusal);
    } else {
      endpoint.handle(exchange);
    }
  };
  mcp::log(cat("serving MCP at ", listener.url(), kPath, " with the key ",
               is_made ? access.key : "in CLOCHE_API_KEY"));
  listener.serve(service, stop);
}

Expected<int> serve(const McpFlags& flags) {
  std::vector<mcp::ServerConfig> servers;
  if (flags.config) {
    servers = CLOCHE_TAKE(mcp::read_config(*flags.config));
  }
  mcp::Policy policy = CLOCHE_TAKE(policy_of(flags));
  const Duration tool_timeout = CLOCHE_TAKE(tool_timeout_of(flags, policy.options));
  std::optional<http::Listener> listener;
  if (flags.listen) {
    listener = CLOCHE_TAKE(http::Listener::open(*flags.listen));
  }
  const int stop = CLOCHE_TAKE(stop_on_signal());
  mcp::Catalog catalog(std::move(servers), flags.approve, tool_timeout);
  if (listener) {
    serve_http(std::move(policy), catalog, stop, *listener, flags.origins);
  } else {
    CLOCHE_TRY(serve_stdio(std::move(policy), catalog, stop));
  }
  return 0;
}

}  // namespace

Subcommand mcp_command() {
  const auto own = std::make_shared<McpFlags>();
  std::vector<Flag> flags{
      {"--config", "FILE", "An mcpServers file; code can call those servers' tools", &own->config},
      {"--approve", "GLOB", "Pause for a person's yes at these tools, such as 'files.write_*'",
       &own->approve},
      {"--tool-timeout", "TIME", "One call of such a tool (default: 2/3 of --timeout)",
       &own->tool_timeout},
      {"--listen", "[HOST:]PORT", "Serve Streamable HTTP instead; HOST is 127.0.0.1 unless given",
       &own->listen},
      {"--allow-origin", "ORIGIN", "Admit HTTP requests from this web origin", &own->origins},
      {"--allow-tier", "TIER", "Let the model choose this tier too", &own->tiers},
      {"--max-sessions", "COUNT", "Beyond this, the longest unused one ends (default 64)",
       &own->max_sessions},
  };
  for (Flag& flag : own->session.flags()) {
    if (flag.names == "--max-output") {
      flag.help = cat("Output kept of each stream (default ", kOutputForModel >> 10, "K)");
    }
    if (flag.names != "--session") {
      flags.push_back(std::move(flag));
    }
  }
  return {
      .name = "mcp",
      .summary = "Serve MCP: an interpreter for a model, with other servers' tools as functions",
      .footer =
          "In a client's configuration:\n"
          R"(  "cloche": {"command": "cloche", "args": ["mcp", "--config", "/path/to/servers.json"]})"
          "\nWith --listen, the bearer key is $CLOCHE_API_KEY, or else is made and shown.",
      .flags = std::move(flags),
      .run = [own] { return serve(*own); },
  };
}

}  // namespace cloche::cli
