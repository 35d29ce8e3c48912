// How a key narrows the server's offer.
#include <algorithm>

#include "base/path_text.h"
#include "http/host_pattern.h"
#include "policy/network_rules.h"
#include "service/keys.h"

namespace cloche::service {
namespace {

struct SecretGrant {
  /// The guest's name for it, and the server's.
  std::string variable, name;
  /// Empty: all that the server sends it to.
  std::string host;

  static SecretGrant parse(const std::string& text) {
    const std::string names = text.substr(0, text.find('='));
    const std::size_t colon = names.find(':');
    return {names.substr(0, colon), colon == std::string::npos ? names : names.substr(colon + 1),
            text.substr(std::min(text.size(), names.size() + 1))};
  }
};

/// Those of `named` that `allows`, or all of `offered` if none is named.
template <typename Allows>
std::vector<std::string> shared_items(const std::vector<std::string>& named,
                                      std::vector<std::string> offered, std::string_view kind,
                                      std::vector<std::string>& withheld, const Allows& allows) {
  std::vector<std::string> kept;
  for (const std::string& item : named) {
    if (allows(offered, item)) {
      kept.push_back(item);
    } else {
      withheld.push_back(cat("the ", kind, ' ', quote(item)));
    }
  }
  return named.empty() ? std::move(offered) : std::move(kept);
}

bool is_listed(const std::vector<std::string>& list, const std::string& item) {
  return std::ranges::count(list, item) != 0;
}

std::map<std::string, Secret> shared_secrets(const std::vector<std::string>& named,
                                             const std::map<std::string, Secret>& offered,
                                             std::vector<std::string>& withheld) {
  std::map<std::string, Secret> kept;
  for (const std::string& text : named) {
    const SecretGrant grant = SecretGrant::parse(text);
    const auto found = offered.find(grant.name);
    if (found == offered.end() ||
        !(grant.host.empty() || covers(found->second.hosts, grant.host))) {
      withheld.push_back("the secret " + quote(text));
      continue;
    }
    Secret& secret = kept[grant.variable];
    secret.value = found->second.value;
    const std::vector<std::string> hosts =
        grant.host.empty() ? found->second.hosts : std::vector{grant.host};
    secret.hosts.insert(secret.hosts.end(), hosts.begin(), hosts.end());
  }
  return kept;
}

std::vector<Mount> shared_mounts(const std::vector<std::string>& named,
                                 const std::vector<Mount>& offered,
                                 std::vector<std::string>& withheld) {
  const auto place = [](const std::string& path) {
    const auto canonical = canonical_guest_path(path);
    return (canonical ? *canonical : path) + '/';
  };
  std::vector<std::string> roots;
  for (const std::string& path : named) {
    if (std::ranges::any_of(
            offered, [&](const Mount& mount) { return place(mount.guest) == place(path); })) {
      roots.push_back(place(path));
    } else {
      withheld.push_back("the mount " + quote(path));
    }
  }
  // An inner mount comes with the outer one, since it may be there to hide a part of that.
  std::vector<Mount> kept = offered;
  std::erase_if(kept, [&](const Mount& mount) {
    return std::ranges::none_of(
        roots, [&](const std::string& root) { return place(mount.guest).starts_with(root); });
  });
  return kept;
}

}  // namespace

Expected<void> KeyGrants::check() const {
  std::map<std::string, std::string> names;
  for (const std::string& text : secrets) {
    const SecretGrant grant = SecretGrant::parse(text);
    if (!is_made_of(grant.variable, "_") || !is_made_of(grant.name, "_") || text.ends_with('=')) {
      return fail("the secret ", quote(text), " is not of the form [AS:]NAME[=HOST]");
    }
    if (names.try_emplace(grant.variable, grant.name).first->second != grant.name) {
      return fail("two secrets are granted as ", quote(grant.variable));
    }
    if (!grant.host.empty() && !grant.host.starts_with('@')) {
      CLOCHE_TRY(HostPattern::parse(grant.host));
    }
  }
  for (const std::string& host : hosts) {
    if (!host.starts_with('@')) {
      CLOCHE_TRY(HostPattern::parse(host));
    }
  }
  return has_network || hosts.empty() ? Expected<void>()
                                      : fail("a key with no network can have no hosts");
}

Expected<Offer> KeyGrants::within(const Offer& server, std::vector<std::string>& withheld) const {
  Offer offer = server;
  Options& options = offer.options;
  if (!tiers.empty()) {
    offer.tiers.clear();
    for (const Tier tier : tiers) {
      if (server.has_tier(tier)) {
        offer.add_tier(tier);
      } else {
        withheld.push_back(cat("the ", name_of(tier), " tier"));
      }
    }
    if (offer.tiers.empty()) {
      return not_offered("this server offers none of the tiers that this key allows; its operator ",
                         "can, with --allow-tier");
    }
    options.tier = offer.tiers.front();
    if (offer.tiers.size() == 1) {
      // What the server has set for its other tiers would be an error in this one.
      const Options alone = CLOCHE_TAKE(server.choose(Language::kPython, options.tier));
      options.image = alone.image;
      options.processes = alone.processes ? options.processes : std::nullopt;
    }
  }
  offer.images = shared_items(images, offer.images, "image", withheld, is_listed);
  options.packages = shared_items(packages, options.packages, "package", withheld, is_listed);
  if (options.packages != server.options.packages) {
    options.preload.clear();
  }
  options.allow_hosts = shared_items(hosts, options.allow_hosts, "host", withheld, covers);
  if (!has_network) {
    options.allow_hosts.clear();
  }
  options.secrets = shared_secrets(secrets, options.secrets, withheld);
  options.mounts = shared_mounts(mounts, options.mounts, withheld);
  return offer;
}

}  // namespace cloche::service
