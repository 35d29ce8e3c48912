// What `docker login` and `podman login` have stored.
#pragma once

#include <string>

#include "cloche/error.h"

namespace cloche::image {

/// Both are empty for a user who has not logged in.
struct RegistryLogin {
  /// "user:password".
  std::string credentials = {};
  /// What some registries give at a login, to be traded for tokens in place of the password.
  std::string refresh_token = {};
};

/// From the first file that knows the registry, or from the helper program that it names.
Expected<RegistryLogin> find_login(const std::string& registry);

}  // namespace cloche::image
