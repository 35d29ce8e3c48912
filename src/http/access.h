// Who may use one of Cloche's HTTP servers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/exchange.h"

namespace cloche::http {

struct Access {
  /// Every request needs `Authorization: Bearer KEY` or `X-API-Key: KEY`. An empty key admits none.
  std::string key;
  /// Such as "https://app.example.com". Pages served from this machine's loopback need no entry.
  std::vector<std::string> origins = {};

  /// 403 for a page of another origin, and 401 without the key.
  std::optional<Refusal> check(const HttpRequest& request) const;
  bool is_key(const Header& header) const;
};

/// What the header offers as a key. Empty if it is not one that carries any.
std::string_view key_in(const Header& header);

/// The time that it takes says nothing about `secret`. Nothing matches one that is empty.
bool is_same_secret(std::string_view given, std::string_view secret);

}  // namespace cloche::http
