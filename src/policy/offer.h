// What a server's operator offers. A client of any door gets that or less, and never more.
#pragma once

#include <string>
#include <vector>

#include "base/errors.h"
#include "policy/option_table.h"

namespace cloche {

/// The image that an empty `Options::image` stands for.
inline constexpr const char* kDefaultImage = "default";
/// The same with libraries for analysis. The jail, which has no images, has a preset of this name.
inline constexpr const char* kDataImage = "data";
/// Whether a sandbox of this tier can have the image, which is not empty.
bool can_have_image(Tier tier, std::string_view image);

/// The error for a request beyond an offer.
template <typename... Pieces>
Error not_offered(const Pieces&... pieces) {
  return Error{cat(pieces...), EPERM, ErrorKind::kDenied};
}

struct Offer {
  /// The default, and the most allowed. No tier's defaults are filled in.
  Options options;
  /// Starts with the default.
  std::vector<Tier> tiers;
  /// Beside the one in `options`.
  std::vector<std::string> images = {};

  bool has_tier(Tier tier) const;
  void add_tier(Tier tier);
  /// Adds the tiers that confine no less than the default, and can keep the operator's limits.
  void add_stronger_tiers();
  /// Those that a model is told of, starting with the default.
  std::vector<Language> languages() const;

  /// Finds limits that one of the tiers cannot keep, which would fail every request for it.
  Expected<void> check() const;
  /// An error if a mount would show guests this part of the state folder, which holds `content`.
  Expected<void> check_hidden(std::string_view part,
                              std::string_view content = "the stored sessions") const;
  /// The same for any folder.
  Expected<void> check_folder_hidden(const std::string& folder, std::string_view content,
                                     std::string_view flag) const;

  /// The resolved options of a client's sandbox. If it names no tier, it gets the first that runs
  /// its language.
  Expected<Options> narrow(OptionRequest request) const;
  /// The same for a client that chooses nothing else.
  Expected<Options> choose(std::optional<Language> language, std::optional<Tier> tier) const;
  Expected<void> check_call(const RunOptions& call) const;
  /// For a session of `language`.
  Expected<void> check_packages(Language language, const std::vector<std::string>& packages) const;
};

}  // namespace cloche
