// Serves the page, under the policies that keep a guest's text and HTML harmless there.
#include <algorithm>

#include "base/crypto.h"
#include "base/errors.h"
#include "doors/console/console.h"
#include "doors/console/page_files.h"

namespace cloche::console {
namespace {

constexpr std::string_view kPageRoot = "/console";
constexpr std::string_view kApiRoot = "/console/api/";

/// With Trusted Types and no policy, no script of the page can make markup of a text.
constexpr std::string_view kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";
/// The frame has an origin of its own. It loads nothing, and runs no script but the one that puts
/// the guest's HTML into it.
constexpr std::string_view kFramePolicy =
    "sandbox allow-scripts; default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; "
    "img-src data:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'";

std::string type_of_page_file(std::string_view name) {
  if (name.ends_with(".svg")) {
    return "image/svg+xml";
  }
  const std::string_view ending = name.substr(name.rfind('.') + 1);
  return cat("text/", ending == "js" ? "javascript" : ending, "; charset=utf-8");
}

}  // namespace

bool is_for_api(const HttpRequest& request) { return http::path_of(request).starts_with(kApiRoot); }

bool is_for_page(const HttpRequest& request) {
  const std::string_view path = http::path_of(request);
  return path.starts_with(kPageRoot) && (path == kPageRoot || path[kPageRoot.size()] == '/') &&
         !is_for_api(request);
}

Expected<HttpResponse> page_for(const HttpRequest& request) {
  if (!is_among(request.method, {"GET", "HEAD"})) {
    return refusal(ErrorKind::kWrongMethod, "the console's page takes GET and HEAD");
  }
  const std::string_view rest = http::path_of(request).substr(kPageRoot.size());
  // The page's addresses are relative, so that a proxy may put it below a path of its own.
  if (rest == "/") {
    return HttpResponse{.status = 308, .headers = {{"Location", "../console"}}};
  }
  const std::string_view name = rest.empty() ? "index.html" : rest.substr(1);
  const auto file = std::ranges::find(page_files(), name, &PageFile::name);
  if (file == page_files().end() || rest == "/index.html") {
    return refusal(ErrorKind::kNotFound, "the console has no file ", quote(name));
  }
  HttpResponse response{.status = 200, .body = std::string(file->content)};
  std::string policy(kPagePolicy);
  if (name == "frame.html") {
    const std::string nonce = random_hex(16);
    policy = replace_all(std::string(kFramePolicy), "{}", nonce);
    response.body = replace_all(std::move(response.body), "NONCE", nonce);
  }
  response.headers = {
      {"Content-Type", type_of_page_file(name)}, {"Content-Security-Policy", policy},
      {"X-Content-Type-Options", "nosniff"},     {"X-DNS-Prefetch-Control", "off"},
      {"Referrer-Policy", "same-origin"},        {"Cache-Control", "no-cache"}};
  return response;
}

http::Access with_own_origin(http::Access access, const HttpRequest& request) {
  // A browser alone sets the first header, but only for HTTPS and loopback. The key is in no
  // cookie, so a page that merely shares the server's name gains nothing.
  const std::string_view origin = header_value(request.headers, "origin");
  if (header_value(request.headers, "sec-fetch-site") == "same-origin" ||
      origin.ends_with(cat("://", header_value(request.headers, "host")))) {
    access.origins.emplace_back(origin);
  }
  return access;
}

}  // namespace cloche::console
