#include "http/access.h"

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

bool is_same_secret(std::string_view given, std::string_view secret) {
  return !given.empty() && sha256(given) == sha256(secret);
}

std::string_view key_in(const Header& header) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string name = lowercase(header.name);
  const std::string_view value = header.value;
  if (name == "authorization" && lowercase(value.substr(0, kScheme.size())) == kScheme) {
    return value.substr(kScheme.size());
  }
  return name == "x-api-key" ? value : std::string_view();
}

bool Access::is_key(const Header& header) const { return is_same_secret(key_in(header), key); }

std::optional<Refusal> Access::check(const HttpRequest& request) const {
  if (const Header* header = find_header(request.headers, "origin")) {
    const std::string origin = lowercase(header->value);
    const auto matches = [&](const std::string& allowed) { return lowercase(allowed) == origin; };
    if (!is_loopback_origin(origin) && std::ranges::none_of(origins, matches)) {
      return Refusal{403, cat("the origin ", quote(origin), " is not allowed (--allow-origin)")};
    }
  }
  if (std::ranges::none_of(request.headers, [&](const Header& header) { return is_key(header); })) {
    return Refusal{401,
                   "send the server's key in the header `Authorization: Bearer KEY` or `X-API-Key`",
                   {{"WWW-Authenticate", "Bearer"}}};
  }
  return std::nullopt;
}

}  // namespace cloche::http
