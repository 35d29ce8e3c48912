#include "doors/e2b/admission.h"

#include "base/crypto.h"
#include "base/json.h"
#include "base/text.h"
#include "doors/e2b/ids.h"
#include "doors/e2b/sandbox_routes.h"
#include "http/access.h"

namespace cloche::e2b {
namespace {

constexpr std::string_view kAccessHeader = "x-access-token";
constexpr std::string_view kTrafficHeader = "e2b-traffic-access-token";

/// "PORT-ID.DOMAIN", or "PORT-ID.KEY.DOMAIN" with a short id.
std::optional<Address> address_in_host(const std::string& host) {
  const std::vector<std::string_view> labels = split(host, '.');
  const std::vector<std::string_view> parts = split(labels.size() > 1 ? labels[0] : "", '-');
  const IdParts named = parts_of_id(parts.size() == 2 ? parts[1] : "");
  if (!is_hex(named.id, Record::kIdLength)) {
    return std::nullopt;
  }
  return Address{named.id, parse_whole<std::uint16_t>(parts[0]).value_or(0),
                 named.host_key.empty() ? std::string(labels[1]) : named.host_key};
}

/// As envd does. No cookie opens a sandbox, so a page gains nothing without a token or a signature.
bool answers_preflight(http::Exchange& exchange) {
  exchange.add_header({"Access-Control-Allow-Origin", "*"});
  exchange.add_header({"Access-Control-Expose-Headers", "*"});
  if (exchange.request().method != "OPTIONS") {
    return false;
  }
  exchange.respond({.status = 204,
                    .headers = {{"Access-Control-Allow-Methods", "GET, HEAD, POST"},
                                {"Access-Control-Allow-Headers",
                                 cat(exchange.header("access-control-request-headers"))},
                                {"Access-Control-Max-Age", "7200"}}});
  return true;
}

bool is_signed_with(const std::string& token, const HttpRequest& request) {
  const auto given = [&](std::string_view name) { return http::query_value(request, name); };
  const std::string signature = given("signature").value_or("");
  const std::string user = given("username").value_or("");
  const std::optional<std::string> expiry = given("signature_expiration");
  const bool reads = request.method == "GET" || request.method == "HEAD";
  // A colon in the user's name could make one signed text stand for another path and operation.
  if (http::path_of(request) != "/files" || (!reads && request.method != "POST") ||
      !signature.starts_with("v1_") || user.find(':') != std::string::npos ||
      (expiry && parse_whole<std::uint64_t>(*expiry).value_or(0) < service::now() / 1000)) {
    return false;
  }
  const std::string text = cat(given("path").value_or(""), reads ? ":read:" : ":write:", user, ':',
                               token, expiry ? ":" + *expiry : "");
  const Expected<std::string> digest = from_base64(signature.substr(3));
  return digest && http::is_same_secret(to_hex(*digest), sha256(text));
}

Expected<std::shared_ptr<HostedComputer>> admit(Computers& computers, const Address& address,
                                                const HttpRequest& request) {
  const auto is_opened = [&](const Record& record) { return opens(record, address, request); };
  if (address.sandbox_id.empty()) {
    for (const auto& sandbox : computers.all_of({})) {
      if (sandbox->peek(is_opened)) {
        return sandbox;
      }
    }
    return refusal(ErrorKind::kUnauthenticated,
                   "the URL's signature is missing, wrong or expired, or its sandbox is gone");
  }
  auto sandbox = computers.find(address.sandbox_id);
  if (!sandbox) {
    // This is how the SDKs tell that a sandbox has ended.
    return refusal(ErrorKind::kUnreachable, sandbox.error().message);
  }
  if (!(*sandbox)->peek(is_opened)) {
    return refusal(ErrorKind::kUnauthenticated, "send this sandbox's token in the header ",
                   address.port == kEnvdPort ? "X-Access-Token" : "E2B-Traffic-Access-Token");
  }
  return sandbox;
}

}  // namespace

std::optional<Address> Address::of(const HttpRequest& request) {
  if (const std::string_view id = header_value(request.headers, "e2b-sandbox-id"); !id.empty()) {
    const std::string_view port = header_value(request.headers, "e2b-sandbox-port");
    return Address{parts_of_id(id).id,
                   port.empty() ? kEnvdPort : parse_whole<std::uint16_t>(port).value_or(0)};
  }
  if (auto address = address_in_host(lowercase(header_value(request.headers, "host")))) {
    return address;
  }
  return http::path_of(request) == "/files" ? std::optional(Address{{}, kEnvdPort}) : std::nullopt;
}

bool opens(const Record& record, const Address& address, const HttpRequest& request) {
  if (http::is_same_secret(header_value(request.headers, kAccessHeader), record.access_token)) {
    return true;
  }
  if (address.port == kEnvdPort) {
    return is_signed_with(record.access_token, request);
  }
  return http::is_same_secret(header_value(request.headers, kTrafficHeader),
                              record.traffic_token) ||
         (address.port != kInterpreterPort && record.network.public_ports &&
          http::is_same_secret(address.host_key, record.host_key));
}

bool opens_any(Computers& computers, const Address& address, const HttpRequest& request) {
  return static_cast<bool>(admit(computers, address, request));
}

Expected<void> pass_to_sandbox(Computers& computers, const Address& address,
                               http::Exchange& exchange, service::RequestTrace& trace) {
  trace.route = address.port == kEnvdPort          ? "envd"
                : address.port == kInterpreterPort ? "interpreter"
                                                   : "port";
  if (address.port == 0) {
    return refusal(ErrorKind::kInvalid, "the sandbox's port must be a number from 1 to 65535");
  }
  if (address.port == kEnvdPort && answers_preflight(exchange)) {
    return {};
  }
  const auto sandbox = CLOCHE_TAKE(admit(computers, address, exchange.request()));
  if (!exchange.admit()) {
    exchange.abort();
    return {};
  }
  sandbox->peek([&](const Record& record) {
    trace.sandbox = record.id;
    exchange.forget_headers([&](const Header& header) {
      return header.value == record.access_token || header.value == record.traffic_token ||
             is_among(lowercase(header.name),
                      {kTrafficHeader, "e2b-sandbox-id", "e2b-sandbox-port"});
    });
  });
  std::static_pointer_cast<SandboxRoutes>(CLOCHE_TAKE(sandbox->enter()))
      ->handle(exchange, address.port);
  return {};
}

}  // namespace cloche::e2b
