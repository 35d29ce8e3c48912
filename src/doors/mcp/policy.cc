#include "doors/mcp/policy.h"

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "base/paths.h"
#include "cloche/session.h"
#include "session/limits.h"

namespace cloche::mcp {
namespace {

bool runs(Tier tier, Language language) {
  return language != (tier == Tier::kWasm ? Language::kBash : Language::kMicroPython);
}

}  // namespace

Expected<void> check_hidden_from_guests(const Options& options, std::string_view part) {
  const auto folder_of = [](const std::string& path) {
    std::error_code absent;
    return (std::filesystem::canonical(path, absent) / "").string();
  };
  const std::string store = folder_of(CLOCHE_TAKE(state_folder(options.state_dir, part)));
  for (const Mount& mount : options.mounts) {
    const std::string shown = folder_of(mount.host);
    if (!shown.empty() && (store.starts_with(shown) || shown.starts_with(store))) {
      return fail("the mount ", quote(mount.host), " would let code reach the stored sessions in ",
                   quote(store), "; choose a --state-dir outside it");
    }
  }
  return {};
}

std::vector<Language> Policy::languages() const {
  std::vector<Language> found{options.language};
  for (const Language language :
       {Language::kPython, Language::kJavaScript, Language::kTypeScript, Language::kBash}) {
    if (language != options.language &&
        std::ranges::any_of(tiers, [&](Tier tier) { return runs(tier, language); })) {
      found.push_back(language);
    }
  }
  return found;
}

Expected<Options> Policy::choose(Language language, std::optional<Tier> tier) const {
  if (tier && std::ranges::count(tiers, *tier) == 0) {
    return fail("the ", name_of(*tier), " tier is not allowed on this server");
  }
  const auto found = std::ranges::find_if(tiers, [&](Tier allowed) {
    return runs(allowed, language) && allowed == tier.value_or(allowed);
  });
  if (found == tiers.end()) {
    return fail(name_of(language), " does not run in ",
                tier ? cat("the ", name_of(*tier), " tier") : "a tier that this server allows");
  }
  Options chosen = options;
  chosen.language = language;
  chosen.tier = *found;
  if (chosen.tier == Tier::kWasm && tiers.size() > 1) {
    chosen.processes.reset();
  }
  if ((chosen.tier == Tier::kWasm || chosen.tier == Tier::kJail) && tiers.size() > 1) {
    chosen.image.clear();
  }
  // Packages are for one language: the default.
  if (language != options.language) {
    chosen.packages.clear();
  }
  return resolve_options(std::move(chosen));
}

Expected<void> Policy::check() const {
  for (const Tier tier : tiers) {
    CLOCHE_TRY(choose(Language::kPython, tier));
  }
  if (stores_sessions) {
    CLOCHE_TRY(check_hidden_from_guests(options, "sessions"));
  }
  CLOCHE_TRY(Session::open(CLOCHE_TAKE(choose(options.language, std::nullopt))));
  return {};
}

}  // namespace cloche::mcp
