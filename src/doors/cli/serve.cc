// `cloche serve`: its flags, and what it prints as it starts.
#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/errors.h"
#include "base/long_step.h"
#include "doors/cli/commands.h"
#include "doors/cli/serving.h"
#include "doors/cli/session_flags.h"
#include "doors/server/server.h"
#include "service/traces/exporter.h"

namespace cloche::cli {
namespace {

constexpr std::string_view kDefaultAddress = "127.0.0.1:3000";

struct ServeFlags {
  SessionFlags session;
  std::optional<std::string> listen, domain, max_sandboxes, max_memory, max_request, max_stored,
      max_kept, save_calls, max_connections, max_timeout, keys, idle_timeout, drain, config,
      tool_timeout;
  std::vector<std::string> tiers, images, templates, origins, approve;
  bool files_only = false;
  std::vector<std::string> peers;
  std::optional<std::string> replicas;
  bool pause_on_stop = false;
};

Expected<Duration> parse_lifetime(std::string_view text) {
  const Duration time = CLOCHE_TAKE(parse_duration(text));
  if (time < std::chrono::seconds(1) || time > std::chrono::years(10)) {
    return fail("it must be from a second to ten years");
  }
  return time;
}

Expected<std::vector<Tier>> parse_tiers(std::string_view text) {
  std::vector<Tier> tiers;
  for (const std::string_view name : split(text == "none" ? "" : text, ',')) {
    tiers.push_back(CLOCHE_TAKE(parse_tier(trim(name))));
  }
  return tiers;
}

Expected<void> add_template(const std::string& text, server::Setup& setup) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos) {
    return fail(quote(text), " is not of the form NAME=TIER or NAME=TIER:IMAGE");
  }
  const e2b::Template added = CLOCHE_TAKE(e2b::Template::parse(text.substr(equals + 1)));
  setup.offer.add_tier(added.tier);
  if (!added.image.empty()) {
    setup.offer.images.push_back(added.image);
  }
  setup.e2b.templates.named[text.substr(0, equals)] = added;
  CLOCHE_TRY((service::Record{.tier = added.tier, .image = added.image}.within(setup.offer)));
  return {};
}

Expected<service::Caps> caps_of(const ServeFlags& flags) {
  service::Caps caps;
  CLOCHE_TRY(apply("--save-calls", flags.save_calls, parse_tiers, caps.progress_tiers));
  CLOCHE_TRY(apply("--max-sandboxes", flags.max_sandboxes, parse_cap, caps.max_sandboxes));
  CLOCHE_TRY(apply("--max-memory", flags.max_memory, parse_size, caps.max_memory));
  CLOCHE_TRY(apply("--max-request", flags.max_request, parse_size, caps.max_request));
  CLOCHE_TRY(apply("--max-stored", flags.max_stored, parse_size, caps.max_stored));
  CLOCHE_TRY(apply("--max-kept", flags.max_kept, parse_cap, caps.max_kept));
  CLOCHE_TRY(apply("--max-connections", flags.max_connections, parse_cap, caps.max_connections));
  CLOCHE_TRY(apply("--max-timeout", flags.max_timeout, parse_lifetime, caps.max_timeout));
  CLOCHE_TRY(apply("--idle-timeout", flags.idle_timeout, parse_lifetime, caps.idle_timeout));
  caps.pauses_on_stop = flags.pause_on_stop;
  return caps;
}

Expected<server::Setup> setup_of(const ServeFlags& flags) {
  const Options options = CLOCHE_TAKE(flags.session.to_options({.tier = kHostProgramsTier}));
  server::Setup setup{.offer = CLOCHE_TAKE(offer_of(options, flags.tiers)),
                      .caps = CLOCHE_TAKE(caps_of(flags)),
                      .e2b = {.falls_back_to_files = flags.files_only},
                      .stores_mcp_sessions = !flags.approve.empty()};
  setup.offer.images = flags.images;
  setup.caps.cell_timeout =
      flags.session.has("timeout") ? options.timeout : setup.caps.cell_timeout;
  setup.mcp_output = flags.session.has("max_output") ? options.max_output : kOutputForModel;
  if (flags.tiers.empty()) {
    setup.offer.add_stronger_tiers();
  }
  for (const std::string& text : flags.templates) {
    CLOCHE_TRY(in_context(add_template(text, setup), "--template: "));
  }
  // With one tier, an image that it has no use for would be an error for every request.
  if (setup.offer.tiers.size() == 1 && !can_have_image(options.tier, setup.offer.options.image)) {
    setup.offer.options.image.clear();
  }
  CLOCHE_TRY(setup.offer.check());
  return setup;
}

Expected<service::replicas::Peers::Setup> peers_of(const ServeFlags& flags) {
  service::replicas::Peers::Setup peers{.key = chosen_key()};
  for (const std::string& text : flags.peers) {
    peers.entries.push_back(
        CLOCHE_TAKE(in_context(service::replicas::Endpoint::parse(text), "--peer: ")));
  }
  CLOCHE_TRY(apply("--replicas", flags.replicas, parse_cap, peers.count));
  if (flags.replicas && flags.peers.empty()) {
    return fail("--replicas: say with --peer where they are");
  }
  if (!flags.peers.empty() && peers.key.empty()) {
    return fail("--peer: give all replicas the same key, in CLOCHE_API_KEY");
  }
  return peers;
}

/// Each connection and each sandbox takes descriptors, and the usual soft limit is 1024.
void allow_more_descriptors() {
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536));
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
}

/// Left to itself, glibc learns to keep freed blocks of up to 32 MiB, in each of its many arenas.
/// The server would then hold far more than its budgets for bodies and saves allow at any one time.
void return_large_blocks() {
  constexpr int kLargeBlock = 4 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kLargeBlock);
  ::mallopt(M_TRIM_THRESHOLD, 2 * kLargeBlock);
}

/// On standard output, for a shell, and apart from the log. The operator's own key is not shown.
void announce(const std::string& url, std::string_view key) {
  static_cast<void>(write_all(
      STDOUT_FILENO, cat("# Cloche serves E2B's API at ", url,
                         " with MCP at /mcp and JSON-RPC at /rpc\n", "export E2B_API_URL=", url,
                         "\nexport E2B_SANDBOX_URL=", url, "\nexport E2B_API_KEY=", key, '\n')));
}

Expected<int> run(const ServeFlags& flags) {
  server::Setup setup = CLOCHE_TAKE(setup_of(flags));
  const std::string key = chosen_key();
  setup.access = {key.empty() ? random_key() : key, flags.origins};
  setup.keys = flags.keys.value_or("");
  setup.peers = CLOCHE_TAKE(peers_of(flags));
  CLOCHE_TRY(apply("--drain", flags.drain, parse_duration, setup.time_to_drain));
  const Duration tool_timeout =
      CLOCHE_TAKE(tool_timeout_of(flags.tool_timeout, setup.offer.options));
  auto servers = CLOCHE_TAKE(upstreams_of(flags.config, setup.offer));

  allow_more_descriptors();
  return_large_blocks();
  http::Listener listener =
      CLOCHE_TAKE(http::Listener::open(flags.listen.value_or(std::string(kDefaultAddress))));
  const std::string& url = listener.url();
  setup.e2b.domain = flags.domain.value_or("localhost" + url.substr(url.rfind(':')));
  setup.on_ready = [&] { announce(url, key.empty() ? setup.access.key : "\"$CLOCHE_API_KEY\""); };
  // Until here a signal ends the process at once, and a terminal shows what takes long.
  CLOCHE_TRY(server::try_default(setup));
  LongStep::silence_all();
  const int stop = CLOCHE_TAKE(stop_on_signal());
  const service::traces::Export traces;
  mcp::Catalog catalog(std::move(servers), flags.approve, tool_timeout);
  CLOCHE_TRY(server::run_server(setup, catalog, listener, stop));
  return 0;
}

}  // namespace

Subcommand serve_command() {
  const auto own = std::make_shared<ServeFlags>();
  std::vector<Flag> flags{
      {"--listen", "[HOST:]PORT", cat("Where to listen (default ", kDefaultAddress, ')'),
       &own->listen},
      {"--domain", "DOMAIN", "Ends the host names of sandboxes' ports (default localhost:PORT)",
       &own->domain},
      {"--keys", "DIR", "Where `cloche keys` keeps tenants' keys (default: the state folder)",
       &own->keys},
      {"--allow-origin", "ORIGIN", "Admit requests from this web origin", &own->origins},
      {"--allow-tier", "TIER", "Let clients choose this tier too (default: the stronger ones)",
       &own->tiers},
      {"--allow-image", "NAME", "Let clients choose this image too", &own->images},
      {"--template", "NAME=TIER[:IMAGE]", "Give a tier and an image a template's name",
       &own->templates},
      {"--files-only", "",
       "Pause, fork and snapshot a jail's files alone, unless a client asks for more",
       &own->files_only},
      {"--save-calls", "TIER,...",
       "Where a sandbox that is set to pause outlasts a crash: none, or tiers (default wasm,jail)",
       &own->save_calls},
      {"--max-sandboxes", "COUNT", "Sandboxes that run at once (default 64)", &own->max_sandboxes},
      {"--max-memory", "SIZE", "The sum of their memory limits", &own->max_memory},
      {"--max-request", "SIZE", "The body of a request, such as an upload (default 1G)",
       &own->max_request},
      {"--max-stored", "SIZE",
       "Paused sandboxes, snapshots and kept sessions on disk (default 32G)", &own->max_stored},
      {"--max-kept", "COUNT", "Sessions that outlast their connections (default 100000)",
       &own->max_kept},
      {"--max-connections", "COUNT", "Connections at once (default 2048)", &own->max_connections},
      {"--max-timeout", "TIME", "The longest timeout of a sandbox (default 24h)",
       &own->max_timeout},
      {"--idle-timeout", "TIME", "End or pause a sandbox that is idle this long (default 1h)",
       &own->idle_timeout},
      {"--drain", "TIME", "How long requests may go on after SIGTERM (default 5s)", &own->drain},
      {"--pause-on-stop", "",
       "Save every running sandbox at SIGTERM, and resume it at the next start",
       &own->pause_on_stop},
      {"--peer", "HOST:PORT", "Another replica, or a name that has the addresses of all",
       &own->peers},
      {"--replicas", "COUNT",
       "How many there should be, with this one (default: all that --peer has)", &own->replicas},
      {"--config", "FILE", "For /mcp: as in `cloche mcp`", &own->config},
      {"--approve", "GLOB", "For /mcp: as in `cloche mcp`", &own->approve},
      {"--tool-timeout", "TIME", "For /mcp: as in `cloche mcp`", &own->tool_timeout},
  };
  for (Flag& flag : own->session.flags({.tier = kHostProgramsTier}, suits_server)) {
    if (flag.names == "--tier") {
      flag.help = "The tier of the default template: wasm, jail (default), gvisor or vm";
    } else if (flag.names == "--timeout") {
      flag.help = "Wall time of one call (default 30s; 24h for a cell of an E2B sandbox)";
    }
    flags.push_back(std::move(flag));
  }
  return {
      .name = "serve",
      .summary =
          "Serve sandboxes over HTTP: to the SDKs of E2B, LangSmith and Cloche, and over MCP",
      .footer =
          "The operator's key is $CLOCHE_API_KEY, or else is made and shown; `cloche keys` makes\n"
          "tenants' keys. The options of a sandbox are the most that it may have: a client can\n"
          "ask for less, and never for more.",
      .flags = std::move(flags),
      .run = [own] { return run(*own); },
  };
}

}  // namespace cloche::cli
