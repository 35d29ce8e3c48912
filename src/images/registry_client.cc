#include "images/registry_client.h"

#include <thread>

#include "base/errors.h"
#include "base/json.h"
#include "http/curl.h"
#include "images/registry_login.h"

namespace cloche::image {
namespace {

constexpr int kMostRedirects = 10;
constexpr int kMostTries = 3;
constexpr std::chrono::milliseconds kPauseAfterFault{500};
constexpr std::chrono::seconds kLongestSilence{60};
constexpr std::size_t kLargestReply = 1 << 20;
constexpr std::string_view kAccepted =
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, "
    "application/vnd.docker.distribution.manifest.v2+json, */*";

Expected<Url> parse_url(std::string_view text, const Url* base = nullptr) {
  const Expected<Curl>& curl = Curl::load();
  CLOCHE_TRY(curl);
  return Url::parse(*curl, text, base);
}

Expected<Url> place_named_by(const Url& server, std::string_view text) {
  Url url = CLOCHE_TAKE(parse_url(text, &server));
  if (!http::may_lead_to(server, url)) {
    return fail("the registry leads to ", quote(url.origin()),
                ", but only HTTPS will do, unless everything is on this machine");
  }
  return url;
}

/// With the registry's own words, if it has any.
Error refusal_in(const HttpResponse& response) {
  const Expected<Value> body = parse_json_within(response.body, kLargestReply);
  const Value::List errors = body ? (*body)["errors"].items() : Value::List();
  const std::string_view words = errors.empty() ? "" : errors[0]["message"].text();
  const bool is_denied = response.status == 401 || response.status == 403;
  return fail("the registry answered ", response.status, words.empty() ? "" : ", " + quote(words),
              is_denied ? "; check the name, and if the image is private use `docker login`" : "");
}

}  // namespace

Expected<std::uint64_t> RegistryClient::get(const std::string& path, const Sink& sink) {
  if (!server_) {
    server_ = CLOCHE_TAKE(find_server());
  }
  Url url = *server_;
  url.target = cat("/v2/", reference_.repository, '/', path);
  // A token may expire between two layers, so each request may sign in once.
  for (bool may_sign_in = true;; may_sign_in = false) {
    HttpRequest request{.method = "GET", .headers = {{"Accept", std::string(kAccepted)}}};
    if (!authorization_.empty()) {
      request.headers.push_back({"Authorization", authorization_});
    }
    const Answer answer = CLOCHE_TAKE(send_patiently(url, request, sink));
    if (answer.response.status == 200) {
      return answer.size;
    }
    if (answer.response.status != 401 || !may_sign_in || answer.origin != url.origin()) {
      return refusal_in(answer.response);
    }
    authorization_ = CLOCHE_TAKE(sign_in(answer.response.headers));
  }
}

Expected<Url> RegistryClient::find_server() {
  Url secure = CLOCHE_TAKE(parse_url(cat("https://", reference_.server(), "/v2/")));
  if (!http::is_on_this_machine(secure)) {
    return secure;
  }
  const Sink ignore = [](std::uint64_t, std::string_view) { return Expected<void>(); };
  const Expected<Answer> by_tls = send(secure, {.method = "GET"}, ignore);
  if (by_tls) {
    return secure;
  }
  Url plain = CLOCHE_TAKE(parse_url(cat("http://", reference_.server(), "/v2/")));
  // A server that speaks TLS answers 400, and then its certificate is what the user must hear of.
  const Expected<Answer> plainly = send(plain, {.method = "GET"}, ignore);
  if (!plainly || plainly->response.status == 400) {
    return by_tls.error();
  }
  return plain;
}

Expected<RegistryClient::Answer> RegistryClient::send(Url url, HttpRequest request,
                                                      const Sink& sink) {
  request.headers.push_back({"User-Agent", "cloche/" CLOCHE_VERSION});
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    request.target = url.target;
    std::string complaint;
    std::uint64_t size = 0;
    Expected<void> taken;
    const auto take = [&](const HttpResponse& head, std::string_view piece) {
      if (head.status != 200) {
        return complaint.append(piece).size() < kLargestReply;
      }
      taken = sink(std::exchange(size, size + piece.size()), piece);
      return static_cast<bool>(taken);
    };
    Expected<HttpResponse> response = client_.perform({.url = url,
                                                       .request = request,
                                                       .give_up = [] { return false; },
                                                       .on_body = take,
                                                       .timeout = kLongestSilence,
                                                       .detailed_errors = true});
    CLOCHE_TRY(taken);
    if (!response) {
      return Error{cat("cannot read from ", url.origin(), ": ",
                       printable(without_credentials(response.error().message))),
                   EAGAIN};
    }
    const std::string_view location = header_value(response->headers, "location");
    if (response->status / 100 != 3 || location.empty() || request.method != "GET") {
      response->body = std::move(complaint);
      return Answer{*std::move(response), url.origin(), size};
    }
    Url next = CLOCHE_TAKE(place_named_by(url, location));
    if (next.origin() != url.origin()) {
      remove_headers(request.headers, {"authorization"});
    }
    url = std::move(next);
  }
  return fail("the registry redirects more than ", kMostRedirects, " times");
}

Expected<RegistryClient::Answer> RegistryClient::send_patiently(const Url& url,
                                                                const HttpRequest& request,
                                                                const Sink& sink) {
  for (int tries = 1;; ++tries) {
    Expected<Answer> answer = send(url, request, sink);
    const bool may_pass = answer ? answer->response.status == 429 || answer->response.status >= 500
                                 : answer.error().system_code == EAGAIN;
    if (!may_pass || tries == kMostTries) {
      return answer;
    }
    std::this_thread::sleep_for(kPauseAfterFault * tries);
  }
}

Expected<std::string> RegistryClient::sign_in(const Headers& refusal) {
  http::Challenges offered = http::challenges_in(refusal);
  if (offered.contains("bearer")) {
    return fetch_token(std::move(offered["bearer"]));
  }
  const RegistryLogin login = CLOCHE_TAKE(find_login(reference_.registry));
  return login.credentials.empty() ? "" : "Basic " + to_base64(login.credentials);
}

Expected<std::string> RegistryClient::fetch_token(http::Challenges::mapped_type challenge) {
  const RegistryLogin login = CLOCHE_TAKE(find_login(reference_.registry));
  Url url = CLOCHE_TAKE(place_named_by(*server_, challenge["realm"]));
  const std::string& service = challenge["service"];
  // Whatever scope the challenge names, reading is all that is asked for.
  const std::string query =
      cat("scope=", percent_encode(cat("repository:", reference_.repository, ":pull")),
          service.empty() ? "" : "&service=", percent_encode(service));
  HttpRequest request{.method = "GET"};
  if (!login.refresh_token.empty()) {
    request = {.method = "POST",
               .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
               .body = cat(query, "&grant_type=refresh_token&client_id=cloche&refresh_token=",
                           percent_encode(login.refresh_token))};
  } else {
    url.target += (url.target.find('?') == std::string::npos ? '?' : '&') + query;
    if (!login.credentials.empty()) {
      request.headers.push_back({"Authorization", "Basic " + to_base64(login.credentials)});
    }
  }
  std::string body;
  const Answer answer = CLOCHE_TAKE(send_patiently(url, request, into_text(body, kLargestReply)));
  if (answer.response.status != 200) {
    return refusal_in(answer.response);
  }
  const Expected<Value> reply = parse_json_within(body, kLargestReply * 4);
  const std::string_view token =
      reply ? (*reply)["token"].text((*reply)["access_token"].text()) : "";
  if (token.empty() || !is_header_value(token)) {
    return fail("the registry's token service gave no token");
  }
  return cat("Bearer ", token);
}

RegistryClient::Sink into_text(std::string& text, std::size_t limit) {
  return [&text, limit](std::uint64_t offset, std::string_view piece) -> Expected<void> {
    if (offset + piece.size() > limit) {
      return fail("the registry's answer is larger than ", describe_size(limit));
    }
    text.resize(offset);
    text += piece;
    return {};
  };
}

}  // namespace cloche::image
