#include "doors/http/access.h"

#include <algorithm>

#include "base/crypto.h"
#include "base/text.h"

namespace cloche::http {
namespace {

bool is_loopback_origin(std::string_view origin) {
  const std::size_t last_other = origin.find_last_not_of("0123456789");
  if (last_other != std::string_view::npos && origin[last_other] == ':') {
    origin = origin.substr(0, last_other);
  }
  for (const std::string_view host : {"localhost", "127.0.0.1", "[::1]"}) {
    if (origin == cat("http://", host) || origin == cat("https://", host)) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Refusal> Access::check(const HttpRequest& request) const {
  if (const Header* header = find_header(request.headers, "origin")) {
    const std::string origin = lowercase(header->value);
    const auto matches = [&](const std::string& allowed) { return lowercase(allowed) == origin; };
    if (!is_loopback_origin(origin) && std::ranges::none_of(origins, matches)) {
      return Refusal{403, cat("the origin ", quote(origin), " is not allowed (--allow-origin)")};
    }
  }
  constexpr std::string_view kScheme = "bearer ";
  const Header* header = find_header(request.headers, "authorization");
  // Digests are compared, so that the time taken says nothing about the key.
  if (key.empty() || header == nullptr || !lowercase(header->value).starts_with(kScheme) ||
      sha256(header->value.substr(kScheme.size())) != sha256(key)) {
    return Refusal{401,
                   "send the server's key in the header `Authorization: Bearer KEY`",
                   {{"WWW-Authenticate", "Bearer"}}};
  }
  return std::nullopt;
}

}  // namespace cloche::http
