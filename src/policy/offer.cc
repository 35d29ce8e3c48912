#include "policy/offer.h"

#include <algorithm>
#include <filesystem>

#include "base/paths.h"
#include "policy/traits.h"

namespace cloche {

bool Offer::has_tier(Tier tier) const { return std::ranges::count(tiers, tier) > 0; }

void Offer::add_tier(Tier tier) {
  if (!has_tier(tier)) {
    tiers.push_back(tier);
  }
}

void Offer::add_stronger_tiers() {
  for (const Tier tier : traits_of(options.tier).stronger) {
    // Emulation is no boundary, so it is no match for a tier that has a kernel of its own.
    const bool is_weaker =
        traits_of(options.tier).is_machine && is_emulated({.tier = tier, .accel = options.accel});
    Offer wider = *this;
    wider.add_tier(tier);
    if (!is_weaker && wider.choose(Language::kPython, tier)) {
      add_tier(tier);
    }
  }
}

std::vector<Language> Offer::languages() const {
  std::vector<Language> found{options.language};
  for (const LanguageTraits& each : all_languages()) {
    // One that no native tier runs is a subset of another, which is the better one for a model.
    if (each.language != options.language && each.runs_natively &&
        std::ranges::any_of(tiers, [&](Tier tier) { return runs(tier, each.language); })) {
      found.push_back(each.language);
    }
  }
  return found;
}

Expected<void> Offer::check() const {
  for (const Tier tier : tiers) {
    CLOCHE_TRY(choose(Language::kPython, tier));
  }
  return {};
}

Expected<void> Offer::check_hidden(std::string_view part, std::string_view content) const {
  return check_folder_hidden(CLOCHE_TAKE(state_folder(options.state_dir, part)), content,
                             "--state-dir");
}

Expected<void> Offer::check_folder_hidden(const std::string& folder, std::string_view content,
                                          std::string_view flag) const {
  const auto folder_of = [](const std::string& path) {
    std::error_code absent;
    return (std::filesystem::canonical(path, absent) / "").string();
  };
  const std::string store = folder_of(folder);
  for (const Mount& mount : options.mounts) {
    const std::string shown = folder_of(mount.host);
    if (!shown.empty() && (store.starts_with(shown) || shown.starts_with(store))) {
      return fail("the mount ", quote(mount.host), " would let code reach ", content, " in ",
                  quote(store), "; choose a ", flag, " outside it");
    }
  }
  return {};
}

Expected<Options> Offer::choose(std::optional<Language> language, std::optional<Tier> tier) const {
  return narrow(OptionRequest().ask(&Options::language, language).ask(&Options::tier, tier));
}

bool can_have_image(Tier tier, std::string_view image) {
  return traits_of(tier).is_machine || (traits_of(tier).is_native && image == kDataImage);
}

}  // namespace cloche
