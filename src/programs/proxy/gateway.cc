#include "programs/proxy/gateway.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/errors.h"
#include "http/framing.h"
#include "http/tunnel.h"
#include "programs/proxy/connect.h"

namespace cloche::proxy {
namespace {

constexpr std::string_view kScheme = "http://";
constexpr std::string_view kEstablished = "HTTP/1.1 200 Connection established\r\n\r\n";
constexpr std::chrono::seconds kTimeForSilentServer{600};

Failure invalid(const Error& error) {
  return {error.system_code == EFBIG ? "TooLarge" : "InvalidRequest", error.message};
}

/// See `Proxy::reports`. The query is left out, as it is of a wasm guest's effects.
void report(std::string_view method, std::string_view target, std::string_view refusal = {}) {
  // With every byte escaped, a line still fits one write to a pipe.
  constexpr std::size_t kLongestPart = 400;
  const auto plain = [](std::string_view text) {
    return percent_encode(text.substr(0, kLongestPart), " !\"#$%&'()*+,/:;<=>?@[]`|");
  };
  const std::string line = cat(plain(method), ' ', plain(target.substr(0, target.find('?'))), '\t',
                               plain(refusal), '\n');
  std::ignore = ::write(STDOUT_FILENO, line.data(), line.size());
}

HttpResponse response_for(const Failure& failure) {
  const std::string text =
      cat("Cloche: ", failure.message, failure.hint.empty() ? "" : "; ", failure.hint);
  // Of a refused CONNECT, clients show the reason alone.
  std::string reason = text.substr(0, 400);
  std::ranges::replace_if(reason, [](char byte) { return byte < ' ' || byte > '~'; }, '?');
  const int status = failure.name == "Denied"           ? 403
                     : failure.name == "InvalidRequest" ? 400
                     : failure.name == "Timeout"        ? 504
                                                        : 502;
  return {status,
          std::move(reason),
          {{"Content-Type", "text/plain; charset=utf-8"}, {"Content-Length", cat(text.size() + 1)}},
          text + '\n'};
}

/// A server that is asked to close need not say that it will, and its client would then race to
/// use the connection again. Nothing is parsed, so that any answer passes as the server wrote it.
bool mark_as_last(std::string& head) {
  const std::size_t end = head.find("\r\n\r\n");
  if (end == std::string::npos) {
    return head.size() >= kLargestHead;
  }
  if (!head.starts_with("HTTP/1.1 1") &&
      lowercase(head.substr(0, end)).find("\nconnection: close") == std::string::npos) {
    head.insert(end, "\r\nConnection: close");
  }
  return true;
}

std::optional<Failure> pass_through(Client& client, const std::variant<Fd, Failure>& connected,
                                    HttpRequest request) {
  if (const auto* failure = std::get_if<Failure>(&connected)) {
    return *failure;
  }
  http::TunnelEnd guest{client.socket()};
  http::TunnelEnd server{std::get<Fd>(connected).get()};
  if (request.method == "CONNECT") {
    client.write(kEstablished);
  } else {
    if (find_header(request.headers, "upgrade") == nullptr) {
      // Else the client would send its next request, for any host, down the same connection.
      remove_headers(request.headers, {"connection", "keep-alive"});
      request.headers.push_back({"Connection", "close"});
    }
    server.due =
        http::head_of(cat(request.method, ' ', request.target, " HTTP/1.1"), request.headers);
    guest.release = mark_as_last;
  }
  server.due += client.take_unread();
  http::run_tunnel(std::move(guest), std::move(server), http::TunnelLife::kWhileEitherSends);
  return std::nullopt;
}

/// The host's proxy must get one request that only reads, and nothing of the guest's after it: a
/// second could be for any host, and the answer to a TRACE would show the proxy's password.
std::optional<Failure> relay_download(Client& client, const std::string& proxy,
                                      const Destination& to, HttpRequest request) {
  if (!is_among(request.method, {"GET", "HEAD"})) {
    return invalid(fail("through the host's proxy, an http:// index takes only GET and HEAD"));
  }
  remove_headers(request.headers,
                 {"connection", "keep-alive", "upgrade", "content-length", "transfer-encoding"});
  request.headers.push_back({"Connection", "close"});
  const std::variant<Fd, Failure> connected = connect_through(proxy, to, request);
  if (const auto* failure = std::get_if<Failure>(&connected)) {
    return *failure;
  }
  const int server = std::get<Fd>(connected).get();
  (void)write_all(server, http::head_of(cat(request.method, ' ', request.target, " HTTP/1.1"),
                                        request.headers));
  std::array<char, 1 << 16> buffer;
  std::string due;
  bool is_marked = false;
  for (ssize_t count = 0; (count = ::read(server, buffer.data(), buffer.size())) > 0;) {
    due.append(buffer.data(), count);
    is_marked = is_marked || mark_as_last(due);
    if (is_marked && !write_all(client.socket(), std::exchange(due, {}))) {
      break;
    }
  }
  return std::nullopt;
}

}  // namespace

void Gateway::serve(Fd connection) {
  Client client(std::move(connection));
  if (const std::optional<Failure> failure = dispatch(client)) {
    client.respond(response_for(*failure));
  }
}

std::optional<Failure> Gateway::dispatch(Client& client) {
  Expected<HttpRequest> request = client.read_head();
  if (!request) {
    return invalid(request.error());
  }
  std::string authority = request->target;
  if (request->method != "CONNECT") {
    if (lowercase(authority.substr(0, kScheme.size())) != kScheme) {
      return invalid(fail("a proxy takes CONNECT, or a request for an http:// URL"));
    }
    const std::size_t end =
        std::min(authority.find_first_of("/?", kScheme.size()), authority.size());
    request->target = cat(authority.compare(end, 1, "/") == 0 ? "" : "/", authority.substr(end));
    authority = authority.substr(kScheme.size(), end - kScheme.size());
    remove_headers(request->headers, {"host", "proxy-connection", "proxy-authorization"});
    request->headers.insert(request->headers.begin(), {"Host", authority});
  }
  const Expected<Destination> to = Destination::parse(authority, 80);
  if (!to) {
    return invalid(to.error());
  }
  const std::string target =
      request->method == "CONNECT" ? to->text() : cat(kScheme, authority, request->target);
  const AllowList& allowed = http_.allowed();
  if (std::optional<Failure> denial = allowed.check_name(*to)) {
    if (const std::optional<AllowList> further = index_hosts_.find(*to)) {
      report(request->method, target);
      return reach_index(client, *to, *std::move(request), *further);
    }
    if (index_hosts_.access().is_installer) {
      denial->hint =
          "an installer reaches only the indexes of the host's pip or npm, so add it to those";
    }
    report(request->method, target, denial->message);
    return denial;
  }
  report(request->method, target);
  if (http_.has_secrets_for(*to)) {
    return intercept(client, *to, *std::move(request));
  }
  if (allowed.is_index(*to)) {
    index_hosts_.note_request(*to, request->target);
    return reach_index(client, *to, *std::move(request), allowed);
  }
  return pass_through(client, connect_to(*to, allowed), *std::move(request));
}

std::optional<Failure> Gateway::reach_index(Client& client, const Destination& to,
                                            HttpRequest request, const AllowList& allowed) {
  const std::string proxy = index_hosts_.access().proxy_for(to, request.method == "CONNECT");
  if (proxy.empty()) {
    return pass_through(client, connect_to(to, allowed), std::move(request));
  }
  if (request.method != "CONNECT") {
    return relay_download(client, proxy, to, std::move(request));
  }
  std::variant<Fd, Failure> connected = connect_through(proxy, to, request);
  if (std::holds_alternative<Failure>(connected)) {
    // An index within the host's own network may be beyond its proxy.
    if (auto direct = connect_to(to, allowed); std::holds_alternative<Fd>(direct)) {
      connected = std::move(direct);
    }
  }
  return pass_through(client, connected, std::move(request));
}

std::optional<Failure> Gateway::intercept(Client& client, const Destination& to,
                                          HttpRequest request) {
  std::string_view scheme = kScheme;
  if (request.method == "CONNECT") {
    client.write(kEstablished);
    if (client.begins_tls()) {
      const auto tls = authority_->accept(client.socket(), to.host);
      if (!tls) {
        return std::nullopt;
      }
      client.use_tls(*tls);
      scheme = "https://";
    }
    Expected<HttpRequest> inner = client.read_head();
    if (!inner || !inner->target.starts_with('/')) {
      return invalid(inner ? fail("the request's target is not a path") : inner.error());
    }
    request = *std::move(inner);
    report(request.method, cat(scheme, to.text(), request.target));
  }
  whole_requests_.acquire();
  const Expected<void> body = client.read_body(request, max_body_);
  if (body) {
    request.target.insert(0, cat(scheme, to.text()));
    const FetchOutcome outcome = http_.forward(std::move(request), kTimeForSilentServer, [&] {
      pollfd closed{client.socket(), POLLRDHUP, 0};
      return ::poll(&closed, 1, 0) > 0;
    });
    if (const auto* response = std::get_if<HttpResponse>(&outcome)) {
      client.respond(*response);
    } else {
      client.respond(response_for(std::get<Failure>(outcome)));
    }
  }
  whole_requests_.release();
  return body ? std::nullopt : std::optional(invalid(body.error()));
}

}  // namespace cloche::proxy
