// Connections between replicas, and how each end shows that it has the operator's key without
// sending it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "http/address.h"
#include "http/message.h"

namespace cloche::service::replicas {

/// "HOST:PORT", where an IPv6 address is in brackets.
struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  static Expected<Endpoint> parse(std::string_view text);
  std::string text() const;
  /// The same port at each of the host's addresses. It may wait for a name server.
  Expected<std::vector<Endpoint>> resolve() const;
  /// The host must be an address. The socket blocks, and notices a machine that has vanished.
  Expected<Fd> connect() const;
};

/// The address from which a connected socket speaks.
std::optional<IpAddress> local_address(const Fd& socket);

/// Sends `request`, which has no framing yet, and reads the whole response.
Expected<HttpResponse> round_trip(const Fd& socket, const HttpRequest& request,
                                  std::chrono::seconds patience);

/// HMAC-SHA-256, in hexadecimal.
std::string keyed_hash(std::string_view key, std::string_view message);

/// The header with which a replica marks its requests: "TO.SECONDS.NONCE.SIGNATURE".
struct Seal {
  static constexpr std::string_view kHeader = "cloche-peer";

  /// The instance that the request is for, or "any".
  std::string to;
  std::uint64_t seconds = 0;
  std::string nonce, signature;

  /// It covers the method, the target and `body`.
  static Seal make(std::string_view key, std::string to, const HttpRequest& request,
                   std::string_view body);
  static std::optional<Seal> parse(std::string_view text);
  std::string text() const;
  /// False too if it was made more than five minutes before or after now.
  bool fits(std::string_view key, const HttpRequest& request, std::string_view body) const;
  /// What the answer to that request bears, in the same header.
  std::string proof(std::string_view key, std::string_view answer) const;
};

}  // namespace cloche::service::replicas
