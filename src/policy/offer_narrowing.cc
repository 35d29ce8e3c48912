// The rules by which an offer meets a request.
#include <algorithm>
#include <filesystem>

#include "base/path_text.h"
#include "policy/limits.h"
#include "policy/network_rules.h"
#include "policy/offer.h"
#include "policy/traits.h"

namespace cloche {
namespace {

Expected<Tier> tier_for(const Offer& offer, Language language, std::optional<Tier> asked) {
  if (asked && !offer.has_tier(*asked)) {
    return not_offered("the ", name_of(*asked), " tier is not allowed on this server; its ",
                       "operator can allow it with --allow-tier");
  }
  for (const Tier tier : offer.tiers) {
    if (runs(tier, language) && tier == asked.value_or(tier)) {
      return tier;
    }
  }
  return not_offered(
      name_of(language), " does not run in ",
      asked ? cat("the ", name_of(*asked), " tier") : "a tier that this server allows");
}

/// The operator's options for the language, tier and machine that the client has chosen.
Expected<Options> choose_sandbox(const Offer& offer, const OptionRequest& request) {
  const Options& asked = request.values;
  Options options = offer.options;
  options.name.clear();
  options.tier_is_fixed = true;
  // Packages are for one language: the default.
  if (request.has(&Options::language) && asked.language != options.language) {
    options.language = asked.language;
    options.packages.clear();
    options.preload.clear();
  }
  options.tier =
      CLOCHE_TAKE(tier_for(offer, options.language,
                           request.has(&Options::tier) ? std::optional(asked.tier) : std::nullopt));
  // What only some tiers have is meant for those.
  const TierTraits& tier = traits_of(options.tier);
  if (offer.tiers.size() > 1 && !tier.is_native) {
    options.processes.reset();
  }
  if (offer.tiers.size() > 1 && !can_have_image(tier.tier, options.image)) {
    options.image.clear();
  }
  if (request.has(&Options::image)) {
    const std::string& own = offer.options.image;
    if (asked.image != own && !(own.empty() && asked.image == kDefaultImage) &&
        !(asked.image.empty() && !tier.is_machine) &&
        std::ranges::count(offer.images, asked.image) == 0) {
      return not_offered("image: this server does not offer ", quote(asked.image),
                         "; its operator can, with --allow-image");
    }
    options.image = asked.image;
  }
  if (request.has(&Options::accel)) {
    if (asked.accel != Accel::kKvm && asked.accel != options.accel) {
      return not_offered("accel: this server does not allow ", name_of(asked.accel));
    }
    options.accel = asked.accel;
  }
  return resolve_options(std::move(options));
}

template <typename T>
Expected<void> check_limit(const Option& option, const Options& most, const std::optional<T>& asked,
                           const std::optional<T>& limit) {
  if (asked && limit && *asked > *limit) {
    return not_offered(option.name, ": this server allows at most ", option.describe(most),
                       "; its operator sets that with ", option.flag);
  }
  return {};
}

/// For the options that the table's own rules settle.
template <typename T>
Expected<void> take_option(const Option& option, T Options::* field, Options& asked,
                           Options& options) {
  if (option.client == Option::Client::kLower) {
    if constexpr (requires { asked.*field > options.*field; } && !std::ranges::range<T>) {
      CLOCHE_TRY(
          check_limit(option, options, std::optional(asked.*field), std::optional(options.*field)));
    } else {
      return fail(option.name, " is no limit, and cannot be lowered");
    }
  }
  if (option.client != Option::Client::kChoose) {
    options.*field = std::move(asked.*field);
  }
  return {};
}

/// With a final slash, so that one that lies within another starts with it.
std::string place_of(const Mount& mount) {
  const auto path = canonical_guest_path(mount.guest);
  return path ? (std::filesystem::path(*path) / "").string() : mount.guest;
}

/// No message names a path of the host but one that the client wrote.
Expected<void> check_mounts(const std::vector<Mount>& granted, const std::vector<Mount>& asked) {
  const auto is_kept = [&](const Mount& mount) {
    return std::ranges::count(asked, place_of(mount), place_of) != 0;
  };
  for (const Mount& mount : asked) {
    const std::string place = place_of(mount);
    const auto found = std::ranges::find(granted, place, place_of);
    if (found == granted.end() || found->host != mount.host || mount.writable > found->writable) {
      return not_offered("mounts: this server does not offer ", quote(mount.host), " at ",
                         quote(mount.guest), mount.writable ? " for writing" : "");
    }
    for (const Mount& inner : granted) {
      // It may be there to hide or to protect a part of the outer one.
      if (place_of(inner).starts_with(place) && !is_kept(inner)) {
        return not_offered("mounts: ", quote(mount.guest), " comes only with the mount at ",
                           quote(inner.guest));
      }
    }
  }
  return {};
}

Expected<void> narrow_grants(const Offer& offer, OptionRequest& request, Options& options) {
  Options& asked = request.values;
  // Without a secret, what a server has kept of it would no longer be hidden in responses.
  if (request.has(&Options::secrets) && !(asked.secrets.empty() && options.secrets.empty())) {
    return not_offered(
        "secrets: they are the server's to set; narrow `allow_hosts` to withhold one");
  }
  if (request.has(&Options::allow_hosts)) {
    for (const std::string& host : asked.allow_hosts) {
      if (!covers(options.allow_hosts, host)) {
        return not_offered("allow_hosts: this server does not allow ", quote(host));
      }
    }
    options.allow_hosts = std::move(asked.allow_hosts);
  }
  if (request.has(&Options::mounts)) {
    CLOCHE_TRY(check_mounts(options.mounts, asked.mounts));
    options.mounts = std::move(asked.mounts);
  }
  if (request.has(&Options::packages)) {
    CLOCHE_TRY(offer.check_packages(options.language, asked.packages));
    options.packages = std::move(asked.packages);
  }
  for (auto& [name, value] : asked.env) {
    if (options.secrets.contains(name)) {
      return not_offered("env: ", quote(name), " is the name of one of the server's secrets");
    }
    options.env[name] = std::move(value);
  }
  return {};
}

}  // namespace

Expected<Options> Offer::narrow(OptionRequest request) const {
  for (const Option& option : option_table()) {
    if (option.client == Option::Client::kNothing && request.has(option.member)) {
      return not_offered(option.name, ": a remote client cannot set it");
    }
  }
  // A door that can keep sessions takes the name out first.
  if (request.has(&Options::name)) {
    return not_offered("name: on a server, only a session that is opened or restored can have one");
  }
  // The tier comes first, since its defaults are the most of each limit that the operator left
  // unset.
  Options chosen = CLOCHE_TAKE(choose_sandbox(*this, request));
  for (const Option& option : option_table()) {
    if (request.has(option.member)) {
      CLOCHE_TRY(
          std::visit([&](auto field) { return take_option(option, field, request.values, chosen); },
                     option.member));
    }
  }
  CLOCHE_TRY(narrow_grants(*this, request, chosen));
  return resolve_options(std::move(chosen));
}

Expected<void> Offer::check_call(const RunOptions& call) const {
  CLOCHE_TRY(check_limit(*find_option("timeout"), options, call.timeout, {options.timeout}));
  CLOCHE_TRY(check_limit(*find_option("cpu_time"), options, call.cpu_time, options.cpu_time));
  return check_limit(*find_option("fuel"), options, call.fuel, options.fuel);
}

Expected<void> Offer::check_packages(Language language,
                                     const std::vector<std::string>& packages) const {
  // In another index, the same name is somebody else's package.
  const bool same_index = is_javascript(language) == is_javascript(options.language);
  for (const std::string& package : packages) {
    if (!same_index || std::ranges::count(options.packages, package) == 0) {
      return not_offered("packages: this server does not offer ", quote(package), " for ",
                         name_of(language));
    }
  }
  return {};
}

}  // namespace cloche
