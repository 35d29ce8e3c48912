// Who may use one of Cloche's HTTP servers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "doors/http/connection.h"

namespace cloche::http {

struct Access {
  /// Every request needs `Authorization: Bearer KEY`. If it is empty, none is admitted.
  std::string key;
  /// Such as "https://app.example.com". Pages served from this machine's loopback need no entry.
  std::vector<std::string> origins = {};

  /// 403 for a page of another origin, and 401 without the key.
  std::optional<Refusal> check(const HttpRequest& request) const;
};

}  // namespace cloche::http
