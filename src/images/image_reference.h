// The name of an image in a registry, as `docker pull` takes it.
#pragma once

#include <string>
#include <string_view>

#include "cloche/error.h"

namespace cloche::image {

/// Before a reference, where a file could be meant too.
inline constexpr std::string_view kRegistryScheme = "docker://";

struct Reference {
  /// [HOST[:PORT]/]NAME[:TAG][@DIGEST]. Each part is checked, and so is safe within a URL.
  static Expected<Reference> parse(std::string_view text);

  /// The host and port that serve the registry's API.
  std::string server() const;
  std::string text() const;

  /// As users and their files of logins name it.
  std::string registry;
  std::string repository;
  /// The digest if there is one, or else the tag.
  std::string version;
};

inline constexpr std::string_view kDefaultRegistry = "docker.io";
/// The default registry has several names.
std::string_view usual_name_of(std::string_view registry);

}  // namespace cloche::image
