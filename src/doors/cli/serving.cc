#include "doors/cli/serving.h"

#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/signals.h"
#include "doors/mcp/oauth/grant.h"
#include "policy/limits.h"

namespace cloche::cli {

Expected<int> stop_on_signal() {
  static volatile std::sig_atomic_t signalled_end = -1;
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  signalled_end = theirs.release();
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { ::shutdown(signalled_end, SHUT_RDWR); };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (!is_ignored(signal)) {
      ::sigaction(signal, &action, nullptr);
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  return ours.release();
}

Expected<Offer> offer_of(Options options, const std::vector<std::string>& tiers) {
  Offer offer{std::move(options)};
  offer.add_tier(offer.options.tier);
  for (const std::string& name : tiers) {
    offer.add_tier(CLOCHE_TAKE(in_context(parse_tier(name), "--allow-tier: ")));
  }
  return offer;
}

std::string random_key() {
  constexpr std::size_t kKeyBytes = 20;
  // Some releases of E2B's SDKs take a key of no other shape.
  return "e2b_" + random_hex(kKeyBytes);
}

Expected<std::uint32_t> parse_cap(std::string_view text) {
  if (const std::uint32_t count = parse_whole<std::uint32_t>(text).value_or(0); count > 0) {
    return count;
  }
  return fail(quote(text), " is not a whole number above 0");
}

Expected<std::vector<mcp::ServerConfig>> upstreams_of(const std::optional<std::string>& config,
                                                      const Offer& offer) {
  const Options& options = offer.options;
  if (!options.mounts.empty() && mcp::oauth::has_grants(options.state_dir)) {
    CLOCHE_TRY(offer.check_hidden(mcp::oauth::kGrantsFolder, "the tokens of MCP servers"));
  }
  if (!config) {
    return std::vector<mcp::ServerConfig>();
  }
  auto servers = CLOCHE_TAKE(mcp::read_config(*config, options.state_dir));
  for (const mcp::ServerConfig& server : servers) {
    if (server.call_timeout > options.timeout) {
      say(cat("the server ", quote(server.name), " has a timeout of ",
              describe_duration(*server.call_timeout), ", but a cell ends after ",
              describe_duration(options.timeout), "; --timeout gives it longer"));
    }
  }
  return servers;
}

Expected<Duration> tool_timeout_of(const std::optional<std::string>& text, const Options& options) {
  if (!text) {
    // Code can catch a timeout only if some of its own time is left.
    return options.timeout / 3 * 2;
  }
  const auto time = parse_duration(*text);
  if (!time || *time <= Duration::zero()) {
    return fail("--tool-timeout: ", time ? "it must be more than zero" : time.error().message);
  }
  return std::min(*time, options.timeout);
}

}  // namespace cloche::cli
