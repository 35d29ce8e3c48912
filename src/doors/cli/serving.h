// What the commands that serve, `cloche mcp` and `cloche serve`, have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.h"
#include "doors/mcp/client/config.h"
#include "policy/offer.h"

namespace cloche::cli {

/// The output that MCP keeps of each stream by default: about 4,000 tokens.
inline constexpr std::uint64_t kOutputForModel = 16 << 10;

/// A descriptor that hangs up at SIGINT, SIGTERM or SIGHUP. A second signal ends the process.
Expected<int> stop_on_signal();
inline std::string chosen_key() { return from_environment("CLOCHE_API_KEY"); }
/// The operator's `options`, with the further tiers of --allow-tier.
Expected<Offer> offer_of(Options options, const std::vector<std::string>& tiers);
/// Whether a server takes this option's flag.
inline bool suits_server(const Option& option) { return option.name != "name"; }
/// A new key for a server or a tenant.
std::string random_key();
/// A whole number above 0.
Expected<std::uint32_t> parse_cap(std::string_view text);
/// The servers of --config, if it is given. It is an error if a mount would show guests a token.
Expected<std::vector<mcp::ServerConfig>> upstreams_of(const std::optional<std::string>& config,
                                                      const Offer& offer);
/// For one call of an upstream server's tool, from --tool-timeout.
Expected<Duration> tool_timeout_of(const std::optional<std::string>& text, const Options& options);

}  // namespace cloche::cli
