// The host's hold on cloche-proxy, through which a native guest reaches the hosts that it may.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/fd.h"
#include "base/process.h"
#include "broker/fetch/index_access.h"
#include "cloche/options.h"

namespace cloche {

/// Where the guest agent listens for the proxy's clients.
inline constexpr std::uint16_t kProxyPort = 3128;

/// The proxy sits on the guest's channel: it serves the streams that the guest opens and a vm's
/// mounts, and passes every other frame on. It is a program of its own, so that only those who use
/// TLS load it, and it is confined (confine/proxy_wall.h), since it parses what the guest sends.
struct Proxy {
  /// A vm's mounts are served either way.
  enum class Serves : std::uint8_t { kNetwork, kMountsAlone };

  /// Takes `allow_hosts`, `secrets`, the sizes and, for the vm tier, `mounts`. `channel` is the
  /// host's end of the stream to the guest, and is replaced by one that goes through the proxy.
  static Expected<Proxy> start(const Options& options, Serves serves, Fd& channel,
                               const IndexAccess& indexes = {});

  Process process;
  /// In PEM: the certificate under which it answers for hosts that have a secret, if there are any.
  std::string authority;
  /// What the guest's environment holds for each secret.
  std::map<std::string, std::string> placeholders;
  /// The proxy's standard output, if it serves the network. It writes a line for each request, in
  /// one step: the method, a space, the target, a tab, and why it was refused, if it was. Neither
  /// end blocks, so lines are dropped while nobody reads. With both ends here, it never hangs up.
  Pipe reports = {};
};

/// Of the host's variables, a proxy that serves the network gets these and `kProxyCertificates`.
inline constexpr std::array kProxyVariables{"LD_LIBRARY_PATH", "LOCALDOMAIN", "OPENSSL_CONF",
                                            "RES_OPTIONS"};
inline constexpr std::array kProxyCertificates{"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE"};

/// The proxy's descriptors. On the host's, the first frame each way is of type `kProxySettings`.
inline constexpr int kProxyHostSide = 3;
inline constexpr int kProxyGuestSide = 4;
/// Where it serves mounts: the memory of their quota, and then the folder of each.
inline constexpr int kProxyQuota = 5;
inline constexpr int kProxyFirstMount = 6;
inline constexpr std::uint32_t kProxySettings = 64;
inline constexpr std::uint64_t kLargestProxySettings = 16 << 20;

}  // namespace cloche
