#include "service/replicas/link.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/spin.h"
#include "http/access.h"
#include "http/framing.h"
#include "http/request_reader.h"
#include "http/response_reader.h"
#include "service/moment.h"

namespace cloche::service::replicas {
namespace {

constexpr std::chrono::seconds kTimeToConnect{3};
constexpr timeval kTimeToSend{.tv_sec = 30, .tv_usec = 0};
constexpr std::uint64_t kLifeOfSeal = 300;
constexpr std::size_t kLargestAnswer = 256 << 20;

using Addresses = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

Expected<Addresses> look_up(const Endpoint& endpoint, int flags) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV | flags, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          ::getaddrinfo(endpoint.host.c_str(), cat(endpoint.port).c_str(), &wanted, &found)) {
    return fail("cannot resolve ", quote(endpoint.host), ": ", ::gai_strerror(code));
  }
  return Addresses(found, ::freeaddrinfo);
}

bool becomes_ready(const Fd& socket, short events, Clock::time_point deadline) {
  for (Clock::duration left; (left = deadline - Clock::now()) > Clock::duration::zero();) {
    pollfd watched{socket.get(), events, 0};
    if (::poll(&watched, 1, std::chrono::ceil<std::chrono::milliseconds>(left).count()) > 0) {
      return true;
    }
  }
  return false;
}

std::string raw_sha256(std::string_view data) {
  const std::string hex = sha256(data);
  std::string bytes(hex.size() / 2, '\0');
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::uint8_t byte = 0;
    std::from_chars(hex.data() + 2 * at, hex.data() + 2 * at + 2, byte, 16);
    bytes[at] = static_cast<char>(byte);
  }
  return bytes;
}

std::string signature_of(const Seal& seal, std::string_view key, const HttpRequest& request,
                         std::string_view body) {
  return keyed_hash(key, cat("request\n", seal.to, '\n', seal.seconds, '\n', seal.nonce, '\n',
                             request.method, '\n', request.target, '\n', body));
}

}  // namespace

Expected<Endpoint> Endpoint::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  const std::uint16_t port = parse_whole<std::uint16_t>(text.substr(colon + 1)).value_or(0);
  const std::string_view host = text.substr(0, colon);
  if (colon != std::string_view::npos && port != 0) {
    if (is_word(host, "-._")) {
      return Endpoint{cat(host), port};
    }
    if (host.starts_with('[') && host.ends_with(']') &&
        IpAddress::parse(host.substr(1, host.size() - 2))) {
      return Endpoint{cat(host.substr(1, host.size() - 2)), port};
    }
  }
  return fail(quote(text), " is not of the form HOST:PORT");
}

std::string Endpoint::text() const {
  return host.find(':') == std::string::npos ? cat(host, ':', port) : cat('[', host, "]:", port);
}

Expected<std::vector<Endpoint>> Endpoint::resolve() const {
  const Addresses found = CLOCHE_TAKE(look_up(*this, 0));
  std::vector<Endpoint> endpoints;
  for (const addrinfo* each = found.get(); each != nullptr; each = each->ai_next) {
    if (const auto address = IpAddress::from(*each->ai_addr)) {
      endpoints.push_back({address->text(), port});
    }
  }
  return endpoints;
}

Expected<Fd> Endpoint::connect() const {
  const Addresses found = CLOCHE_TAKE(look_up(*this, AI_NUMERICHOST));
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket ||
      (::connect(socket.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return errno_error("cannot connect");
  }
  int code = ETIMEDOUT;
  if (socklen_t size = sizeof code; becomes_ready(socket, POLLOUT, Clock::now() + kTimeToConnect)) {
    ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &code, &size);
  }
  if (code != 0) {
    return system_error(code, "cannot connect");
  }
  const auto set = [&](int level, int name, const auto& value) {
    ::setsockopt(socket.get(), level, name, &value, sizeof value);
  };
  ::fcntl(socket.get(), F_SETFL, 0);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_SNDTIMEO, kTimeToSend);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 10);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  return socket;
}

std::optional<IpAddress> local_address(const Fd& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  return ::getsockname(socket.get(), address, &size) == 0 ? IpAddress::from(*address)
                                                          : std::nullopt;
}

Expected<HttpResponse> round_trip(const Fd& socket, const HttpRequest& request,
                                  std::chrono::seconds patience) {
  Headers headers = request.headers;
  http::remove_framing(headers);
  remove_headers(headers, {"content-encoding", "upgrade"});
  headers.push_back({"Content-Length", cat(request.body.size())});
  headers.push_back({"Connection", "close"});
  const std::string line = cat(request.method, ' ', request.target, " HTTP/1.1");
  if (!http::send_all(socket.get(), http::head_of(line, headers) + request.body)) {
    return errno_error("cannot send");
  }
  http::ResponseReader reader(true);
  std::string piece(16 << 10, '\0');
  const Clock::time_point deadline = Clock::now() + patience;
  for (std::size_t received = 0; !reader.is_done();) {
    if (!becomes_ready(socket, POLLIN, deadline)) {
      return fail("it did not answer in ", patience.count(), " s");
    }
    const ssize_t count = ::recv(socket.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count < 0) {
      return errno_error("cannot read its answer");
    }
    if ((received += count) > kLargestAnswer) {
      return fail("its answer is larger than ", describe_size(kLargestAnswer));
    }
    CLOCHE_TRY(reader.add(std::string_view(piece).substr(0, count)));
    if (count == 0 && !reader.is_done()) {
      return fail("it closed the connection");
    }
  }
  http::remove_framing(reader.response()->headers);
  return std::move(*reader.response());
}

// OpenSSL's own HMAC would link all of its providers.
std::string keyed_hash(std::string_view key, std::string_view message) {
  constexpr std::size_t kBlock = 64;
  const auto padded = [&](char pad) {
    std::string block = key.size() > kBlock ? raw_sha256(key) : std::string(key);
    block.resize(kBlock);
    std::ranges::for_each(block, [pad](char& byte) { byte ^= pad; });
    return block;
  };
  return sha256(padded(0x5c) + raw_sha256(cat(padded(0x36), message)));
}

Seal Seal::make(std::string_view key, std::string to, const HttpRequest& request,
                std::string_view body) {
  Seal seal{std::move(to), now() / 1000, random_hex(16), {}};
  seal.signature = signature_of(seal, key, request, body);
  return seal;
}

std::optional<Seal> Seal::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '.');
  if (parts.size() != 4 || !is_made_of(parts[0], "") || !is_hex(parts[2], 32) ||
      !is_hex(parts[3], 64)) {
    return std::nullopt;
  }
  return Seal{cat(parts[0]), parse_whole<std::uint64_t>(parts[1]).value_or(0), cat(parts[2]),
              cat(parts[3])};
}

std::string Seal::text() const { return cat(to, '.', seconds, '.', nonce, '.', signature); }

bool Seal::fits(std::string_view key, const HttpRequest& request, std::string_view body) const {
  const std::uint64_t present = now() / 1000;
  return std::max(present, seconds) - std::min(present, seconds) <= kLifeOfSeal &&
         http::is_same_secret(signature, signature_of(*this, key, request, body));
}

std::string Seal::proof(std::string_view key, std::string_view answer) const {
  return keyed_hash(key, cat("answer\n", nonce, '\n', answer));
}

}  // namespace cloche::service::replicas
