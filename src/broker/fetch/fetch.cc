#include "broker/fetch/fetch.h"

#include <algorithm>

#include "base/errors.h"
#include "broker/fetch/secrets.h"
#include "http/client.h"
#include "http/curl.h"

namespace cloche {

/// What a session's requests share.
struct FetchPolicy {
  Language language = Language::kPython;
  AllowList allowed;
  Secrets secrets;
  std::uint64_t max_body = 0;
  http::Client client;

  std::optional<Failure> check(const Destination& destination) const {
    std::optional<Failure> denial = allowed.check_name(destination);
    if (denial && secrets.has_any_for(destination)) {
      denial->hint += "; giving a host a secret does not allow it";
    }
    return denial;
  }
};

namespace {

constexpr std::int64_t kMostRedirects = 50;
constexpr std::size_t kMostHeaders = 256;
constexpr std::size_t kLongestMethod = 32;
constexpr std::size_t kLongestEffect = 1000;

/// A guest's request. It holds placeholders throughout; only a copy for one hop gets secrets.
struct Fetch {
  Url url;
  HttpRequest request;
  std::optional<std::chrono::duration<double>> timeout;
  std::int64_t redirects = 0;
  std::function<bool()> give_up;
  std::function<void(std::function<void()>)> offer_wake;
  /// The first release's Python guest, which stored sessions still have, knows no other encoding.
  bool has_utf8_headers = false;
};

Failure invalid(const Error& error) { return {"InvalidRequest", error.message}; }

Failure body_too_large(std::string_view whose, std::uint64_t limit) {
  return {.name = "TooLarge",
          .message = cat("the ", whose, "'s body is larger than ", describe_size(limit)),
          .hint = "move the data in parts, or ask whoever runs the sandbox to raise max_http_body"};
}

Error too_many_headers() {
  return fail("a request's headers are a list of at most ", kMostHeaders);
}

Error bad_header(std::string_view name) {
  return fail("the header ", quote(name), " has a name or value that is not valid");
}

/// Latin-1, as Python's http.client and Node have it, which loses no byte.
std::string header_text(const Fetch& fetch, std::string_view bytes) {
  if (fetch.has_utf8_headers) {
    return to_valid_utf8(bytes);
  }
  std::string text;
  for (const unsigned char c : bytes) {
    if (c >= 0x80) {
      text += static_cast<char>(0xc0 | (c >> 6));
    }
    text += static_cast<char>(c >= 0x80 ? c & 0xbf : c);
  }
  return text;
}

/// Bytes as they are, or the reverse of `header_text`. Nothing for text beyond Latin-1.
std::optional<std::string> header_bytes(const Fetch& fetch, const Value& value) {
  if (const auto* bytes = value.get<Value::Bytes>()) {
    return bytes->data;
  }
  const auto* text = value.get<std::string>();
  if (text != nullptr && fetch.has_utf8_headers) {
    return *text;
  }
  // In UTF-8, Latin-1 ends with the characters that start with 0xc3.
  if (text == nullptr || std::ranges::any_of(*text, [](unsigned char c) { return c > 0xc3; })) {
    return std::nullopt;
  }
  std::string bytes;
  for (unsigned char last = 0; const unsigned char c : *text) {
    if (c < 0xc0) {
      bytes += static_cast<char>(last == 0xc3 ? c | 0x40 : c);
    }
    last = c;
  }
  return bytes;
}

/// The request's target is the whole URL, until `admit` has parsed it.
Expected<Fetch> parse_fetch(Value argument, Language language) {
  Fetch fetch;
  fetch.has_utf8_headers = language == Language::kPython && !argument["latin1"].flag();
  fetch.request = {std::string(argument["method"].text("GET")),
                   std::string(argument["url"].text())};
  const Value& headers = argument["headers"];
  if (!headers.is_null() &&
      (headers.get<Value::List>() == nullptr || headers.items().size() > kMostHeaders)) {
    return too_many_headers();
  }
  for (const Value& pair : headers.items()) {
    auto name = pair.items().size() == 2 ? header_bytes(fetch, pair.items()[0]) : std::nullopt;
    auto value = name ? header_bytes(fetch, pair.items()[1]) : std::nullopt;
    if (!value) {
      return bad_header(name.value_or(""));
    }
    fetch.request.headers.push_back({std::move(*name), std::move(*value)});
  }
  Value body = argument.take("body");
  if (auto* bytes = body.get<Value::Bytes>()) {
    fetch.request.body = std::move(bytes->data);
  } else if (auto* text = body.get<std::string>()) {
    fetch.request.body = std::move(*text);
  } else if (!body.is_null()) {
    return fail("a request's body is bytes or text");
  }
  if (const Value& timeout = argument["timeout"]; !timeout.is_null()) {
    const auto* fractional = timeout.get<double>();
    fetch.timeout.emplace(fractional != nullptr ? *fractional
                                                : static_cast<double>(timeout.integer(-1)));
    if (!(fetch.timeout->count() >= 0)) {
      return fail("a request's timeout is a number of seconds, and not negative");
    }
  }
  fetch.redirects = std::clamp<std::int64_t>(argument["redirects"].integer(), 0, kMostRedirects);
  return fetch;
}

void use_url(Fetch& fetch, Url url) {
  add_credentials(fetch.request.headers, url);
  fetch.request.target = url.target;
  fetch.url = std::move(url);
}

Expected<void> check_head(const Curl& curl, Fetch& fetch) {
  auto& [method, target, headers, body] = fetch.request;
  if (!is_token(method) || method.size() > kLongestMethod || lowercase(method) == "connect") {
    return fail(quote(method), " is not a method that can be used");
  }
  if (headers.size() > kMostHeaders) {
    return too_many_headers();
  }
  for (std::size_t bytes = 0; const auto& [name, value] : headers) {
    if (!is_token(name) || !is_header_value(value)) {
      return bad_header(name);
    }
    if ((bytes += name.size() + value.size()) > kLargestHead) {
      return fail("the request's headers are larger than ", describe_size(kLargestHead));
    }
  }
  // These say where a request goes, and where it ends. Only the URL and the body may decide that.
  remove_headers(headers, {"host", "content-length", "transfer-encoding", "connection", "upgrade",
                           "keep-alive", "te", "trailer", "expect", "proxy-connection"});
  use_url(fetch, CLOCHE_TAKE(Url::parse(curl, target)));
  return {};
}

/// All that is checked before a request has any effect.
std::optional<Failure> admit(const FetchPolicy& policy, Fetch& fetch) {
  const Expected<Curl>& curl = Curl::load();
  if (!curl) {
    return policy.allowed.empty() ? Failure{"Denied", "the sandbox has no network access",
                                            "hosts are allowed with --allow-host (allow_hosts)"}
                                  : Failure{"ConnectionError", curl.error().message};
  }
  if (const Expected<void> valid = check_head(*curl, fetch); !valid) {
    return invalid(valid.error());
  }
  std::optional<Failure> denial = policy.check(fetch.url.destination);
  if (!denial && fetch.request.body.size() > policy.max_body) {
    return body_too_large("request", policy.max_body);
  }
  return denial;
}

bool swap_out(HttpResponse& response, const Substitutions& outward, std::uint64_t max_body) {
  bool fits = substitute(response.reason, outward, kLargestHead) &&
              substitute(response.body, outward, max_body);
  for (Header& header : response.headers) {
    fits = fits && substitute(header.name, outward, kLargestHead) &&
           substitute(header.value, outward, kLargestHead);
  }
  return fits;
}

FetchOutcome transfer(FetchPolicy& policy, const Fetch& fetch, const HttpRequest& request) {
  // The denial of an address is the outcome only if no other address was allowed.
  std::optional<Failure> denial;
  bool has_address = false;
  const auto may_connect = [&](const IpAddress& address) {
    const std::optional<Failure> denied =
        policy.allowed.check_address(fetch.url.destination, address);
    // Where a name has both, the hint gives the IPv4 address, which more servers listen on.
    if (denied && (!denial || address.is_v4())) {
      denial = denied;
    }
    has_address = has_address || !denied;
    return !denied;
  };
  Expected<HttpResponse> response = policy.client.perform({
      .url = fetch.url,
      .request = request,
      .give_up = fetch.give_up,
      .offer_wake = fetch.offer_wake,
      .may_connect = may_connect,
      .max_body = policy.max_body,
      .timeout = fetch.timeout,
      .decompress = true,   // So that limits and secrets see the real bytes.
      .only_http_1 = true,  // The guests' clients speak it, and HTTP/2 has no reason phrases.
      .detailed_errors = true,
  });
  if (response) {
    return *std::move(response);
  }
  if (denial && !has_address) {
    return *denial;
  }
  const int code = response.error().system_code;
  const char* name = code == E2BIG ? "TooLarge" : code == ETIMEDOUT ? "Timeout" : "ConnectionError";
  return code == EFBIG ? body_too_large("response", policy.max_body)
                       : Failure{name, response.error().message};
}

/// One hop. Nothing that it returns holds a secret.
FetchOutcome exchange(FetchPolicy& policy, const Fetch& fetch) {
  HttpRequest request = fetch.request;
  const Expected<Substitutions> outward =
      policy.secrets.swap_in(fetch.url.destination, request, policy.max_body);
  if (!outward) {
    return invalid(outward.error());
  }
  FetchOutcome outcome = transfer(policy, fetch, request);
  if (auto* failure = std::get_if<Failure>(&outcome)) {
    substitute(failure->message, *outward, kLargestHead);
    return outcome;
  }
  auto& response = std::get<HttpResponse>(outcome);
  if (!swap_out(response, *outward, policy.max_body)) {
    return body_too_large("response", policy.max_body);
  }
  if (request.method != "HEAD" && response.status != 204 && response.status != 304) {
    remove_headers(response.headers, {"content-encoding", "transfer-encoding", "content-length"});
    response.headers.push_back({"Content-Length", cat(response.body.size())});
  }
  return outcome;
}

const Header* redirection_in(const HttpResponse& response) {
  const int status = response.status;
  const bool redirects = (status >= 301 && status <= 303) || status == 307 || status == 308;
  return redirects ? find_header(response.headers, "location") : nullptr;
}

/// Turns `fetch` into the next request, as a browser would.
void redirect(Fetch& fetch, int status, Url next) {
  HttpRequest& request = fetch.request;
  if ((status == 303 && request.method != "HEAD") || (status < 303 && request.method == "POST")) {
    request.method = "GET";
    request.body.clear();
    remove_headers(request.headers,
                   {"content-type", "content-encoding", "content-language", "content-location"});
  }
  if (next.origin() != fetch.url.origin()) {
    remove_headers(request.headers, {"authorization", "proxy-authorization", "cookie"});
  }
  use_url(fetch, std::move(next));
}

Value answer_for(const Fetch& fetch, HttpResponse response) {
  Value::List headers;
  for (const auto& [name, value] : response.headers) {
    headers.emplace_back(Value::List{header_text(fetch, name), header_text(fetch, value)});
  }
  Value::Map answer{{"status", response.status},
                    {"reason", header_text(fetch, response.reason)},
                    {"url", to_valid_utf8(fetch.url.origin() + fetch.url.target)},
                    {"headers", std::move(headers)}};
  answer.emplace_back("body", Value::Bytes{std::move(response.body)});
  return answer;
}

FetchOutcome follow(FetchPolicy& policy, Fetch& fetch) {
  for (std::int64_t followed = 0;; ++followed) {
    FetchOutcome outcome = exchange(policy, fetch);
    const auto* response = std::get_if<HttpResponse>(&outcome);
    const Header* location = response != nullptr ? redirection_in(*response) : nullptr;
    if (location == nullptr || fetch.redirects == 0) {
      return outcome;
    }
    if (followed == fetch.redirects) {
      return Failure{"TooManyRedirects", cat("there were more than ", followed, " redirects")};
    }
    Expected<Url> next = Url::parse(*Curl::load(), location->value, &fetch.url);
    if (!next) {
      return Failure{"InvalidRequest", "cannot follow a redirect: " + next.error().message};
    }
    if (std::optional<Failure> denial = policy.check(next->destination)) {
      denial->message.insert(0, "cannot follow a redirect: ");
      return *denial;
    }
    redirect(fetch, response->status, std::move(*next));
  }
}

}  // namespace

Expected<FetchService> FetchService::open(const Options& options) {
  return open(options, CLOCHE_TAKE(AllowList::parse(options.allow_hosts)));
}

Expected<FetchService> FetchService::open(const Options& options, AllowList allowed) {
  FetchService http;
  http.policy_ = std::make_shared<FetchPolicy>();
  http.policy_->allowed = std::move(allowed);
  http.policy_->secrets = CLOCHE_TAKE(Secrets::parse(options.secrets));
  http.policy_->language = options.language;
  http.policy_->max_body = options.max_http_body;
  return http;
}

bool FetchService::enabled() const { return !policy_->allowed.empty(); }

const AllowList& FetchService::allowed() const { return policy_->allowed; }

bool FetchService::has_secrets_for(const Destination& destination) const {
  return policy_->secrets.has_any_for(destination);
}

std::map<std::string, std::string> FetchService::placeholders() const {
  return policy_->secrets.placeholders();
}

void FetchService::close_idle_connections() const {
  if (policy_) {
    policy_->client.close_idle();
  }
}

FetchOutcome FetchService::forward(HttpRequest request, std::chrono::seconds timeout,
                                   std::function<bool()> give_up) const {
  Fetch fetch{.request = std::move(request), .timeout = timeout, .give_up = std::move(give_up)};
  const std::optional<Failure> refusal = admit(*policy_, fetch);
  return refusal ? FetchOutcome(*refusal) : exchange(*policy_, fetch);
}

Action FetchService::plan(Value argument) const {
  Expected<Fetch> fetch = parse_fetch(std::move(argument), policy_->language);
  std::optional<Failure> refusal = fetch ? admit(*policy_, *fetch) : invalid(fetch.error());
  if (refusal && (!fetch || fetch->url.target.empty())) {
    return refuse(std::move(*refusal));
  }
  const std::string_view target = fetch->url.target;
  Effect effect{"http", cat(fetch->request.method, ' ', fetch->url.origin(),
                            target.substr(0, std::min(target.find('?'), kLongestEffect)))};
  if (refusal) {
    Action failing = refuse(std::move(*refusal));
    failing.refused = std::move(effect);
    return failing;
  }
  auto perform = [policy = policy_,
                  owned = std::make_shared<Fetch>(std::move(*fetch))](const Reply& reply) {
    owned->give_up = [&reply] { return reply.cancelled(); };
    owned->offer_wake = [&reply](std::function<void()> wake) { reply.on_cancel(std::move(wake)); };
    FetchOutcome outcome = follow(*policy, *owned);
    if (const auto* failure = std::get_if<Failure>(&outcome)) {
      reply.reject(*failure);
    } else {
      reply.resolve(answer_for(*owned, std::get<HttpResponse>(std::move(outcome))));
    }
  };
  return {.perform = std::move(perform), .blocking = true, .effect = std::move(effect)};
}

}  // namespace cloche
