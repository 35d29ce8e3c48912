#include "doors/mcp/oauth/web.h"

#include "base/errors.h"
#include "base/json.h"
#include "base/spin.h"
#include "cloche/session.h"
#include "http/curl.h"
#include "http/sign_in.h"

namespace cloche::mcp::oauth {
namespace {

constexpr std::chrono::seconds kTimeForRequest{15};
constexpr std::uint64_t kLargestDocument = 1 << 20;
constexpr int kMostRedirects = 3;

}  // namespace

std::string encode_form(const Form& form) {
  std::string text;
  for (const auto& [name, value] : form) {
    if (!value.empty()) {
      text += cat(text.empty() ? "" : "&", name, '=', percent_encode(value));
    }
  }
  return text;
}

std::string address_of(const Url& url) {
  const std::string path = url.target.substr(0, url.target.find('?'));
  return url.origin() + (path == "/" ? "" : path);
}

bool may_use(const Url& url, const Url& server) { return http::may_lead_to(server, url); }

std::string JsonReply::problem() const {
  const std::string_view description = body["error_description"].text();
  if (body["error"].text().empty()) {
    return cat("HTTP status ", status);
  }
  return cat(quote(body["error"].text()), description.empty() ? "" : ": " + quote(description));
}

Expected<Url> Web::checked(std::string_view url, const Url* base) const {
  const Expected<Curl>& curl = Curl::load();
  CLOCHE_TRY(curl);
  Url parsed = CLOCHE_TAKE(Url::parse(*curl, url, base));
  if (!may_use(parsed, server_)) {
    return fail("a sign-in cannot use ", quote(address_of(parsed)),
                ": it needs HTTPS, unless everything is on this machine");
  }
  return parsed;
}

Expected<JsonReply> Web::get(std::string_view url) { return send(url, {.method = "GET"}); }

Expected<JsonReply> Web::post(std::string_view url, Headers headers, std::string body) {
  return send(url, {"POST", {}, std::move(headers), std::move(body)});
}

Expected<JsonReply> Web::send(std::string_view address, HttpRequest request) {
  if (find_header(request.headers, "accept") == nullptr) {
    request.headers.push_back({"Accept", "application/json"});
  }
  request.headers.push_back({"User-Agent", cat("cloche/", version())});
  const auto is_late = [end = Clock::now() + kTimeForRequest] { return Clock::now() > end; };
  Url url = CLOCHE_TAKE(checked(address));
  for (int redirects = 0;; ++redirects) {
    request.target = url.target;
    HttpResponse response = CLOCHE_TAKE(in_context(
        client_.perform(
            {.url = url, .request = request, .give_up = is_late, .max_body = kLargestDocument}),
        "cannot reach ", quote(address_of(url)), ": "));
    const std::string_view location = header_value(response.headers, "location");
    if (response.status / 100 == 3 && !location.empty() && redirects < kMostRedirects) {
      Url next = CLOCHE_TAKE(checked(location, &url));
      if (request.method == "GET" || (response.status >= 307 && next.origin() == url.origin())) {
        url = std::move(next);
        continue;
      }
    }
    auto body = parse_json(response.body);
    return JsonReply{response.status, std::move(response.headers),
                     body ? *std::move(body) : Value()};
  }
}

}  // namespace cloche::mcp::oauth
