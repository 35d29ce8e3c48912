#include "tiers/jail/agent_jail.h"

#include <algorithm>

#include "base/errors.h"
#include "base/paths.h"
#include "tiers/jail/system_root.h"
#include "tiers/native/requests.h"

namespace cloche {
namespace {

using Kind = RootEntry::Kind;

constexpr std::string_view kNodePreload = "/etc/cloche/proxy.cjs";

void overlay(Environment& environment, const Environment& more) {
  for (const auto& [name, value] : more) {
    environment[name] = value;
  }
}

bool is_set(const Environment& environment, const char* name) {
  const auto found = environment.find(name);
  return found != environment.end() &&
         std::ranges::count(std::array<std::string_view, 4>{"0", "false", "no", "off"},
                            lowercase(found->second)) == 0;
}

/// Starts the proxy on `channel`, and tells the guest's programs of it.
Expected<Proxy> add_network(AgentJail::Launch& launch, Options options, Fd& channel) {
  Environment indexes;
  std::string more_certificates;
  for (const char* preset : {"@pip", "@npm"}) {
    if (std::ranges::count(options.allow_hosts, preset) == 0) {
      continue;
    }
    const IndexSettings index = CLOCHE_TAKE(index_settings(preset));
    for (const auto& [name, value] : index.environment) {
      indexes[name] = launch.trusted_with_index ? value : without_credentials(value);
    }
    for (const Mount& folder : index.folders) {
      launch.plan.root.push_back(CLOCHE_TAKE(entry_for(folder, "/")));
    }
    more_certificates = more_certificates.empty() ? index.certificates : more_certificates;
  }
  // A pip that uses no index is no reason to allow the default one.
  if (is_set(indexes, "PIP_NO_INDEX") &&
      indexes["PIP_FIND_LINKS"].find("://") == std::string::npos) {
    std::erase(options.allow_hosts, "@pip");
  }
  Proxy proxy = CLOCHE_TAKE(Proxy::start(options, channel));
  const std::string preload = CLOCHE_TAKE(runtime_file("kernels/node/proxy.cjs"));
  launch.plan.root.push_back(
      {Kind::kFile, std::string(kNodePreload), CLOCHE_TAKE(read_file(preload, 1 << 20))});
  launch.plan.root.push_back({Kind::kFile, std::string(kGuestCertificates),
                              trusted_certificates(proxy.authority, more_certificates)});
  overlay(launch.environment, proxy_environment(options.allow_hosts, indexes, kNodePreload));
  overlay(launch.environment, indexes);
  return proxy;
}

}  // namespace

Expected<AgentJail> AgentJail::start(Launch launch, const Options& options) {
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  std::optional<Proxy> proxy;
  if (!options.allow_hosts.empty() || !options.secrets.empty()) {
    proxy = CLOCHE_TAKE(add_network(launch, options, ours));
  }
  overlay(launch.environment, options.env);
  overlay(launch.environment, proxy ? proxy->placeholders : Environment());
  arrange(launch.plan.root);
  auto jail = CLOCHE_TAKE(Jail::start(launch.plan, std::move(theirs), launch.standard_streams));
  AgentJail started{std::move(launch.environment), std::move(proxy), std::move(jail),
                    Channel(std::move(ours), options.max_message)};
  if (started.proxy) {
    CLOCHE_TRY(ask_agent(started.channel, "listen", Value::Map{{"port", kProxyPort}},
                         Clock::now() + std::chrono::minutes(1)));
  }
  return started;
}

}  // namespace cloche
