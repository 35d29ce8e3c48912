// Requests that go into a sandbox, and what each must show first.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "doors/e2b/settings.h"
#include "http/exchange.h"
#include "service/telemetry.h"

namespace cloche::e2b {

/// Where a request says that it is going.
struct Address {
  /// Empty for a signed URL, which names no sandbox.
  std::string sandbox_id;
  /// 0 if what the request gives is not a port.
  std::uint16_t port = 0;
  /// What the request's Host has where a host key would be.
  std::string host_key = {};

  /// From the SDKs' headers, the Host, or the path /files. Nothing if it is for the server itself.
  static std::optional<Address> of(const HttpRequest& request);
};

/// Whether `request` holds a token, a signature or a host key that opens this port of this sandbox.
bool opens(const Record& record, const Address& address, const HttpRequest& request);

/// Whether the request opens one of these sandboxes.
bool opens_any(Computers& computers, const Address& address, const HttpRequest& request);

/// Lets the sandbox answer, without the sight of any token. An error has not been answered.
Expected<void> pass_to_sandbox(Computers& computers, const Address& address,
                               http::Exchange& exchange, service::RequestTrace& trace);

}  // namespace cloche::e2b
