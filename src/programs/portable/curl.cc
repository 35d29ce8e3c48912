// The libcurl that a portable build carries, in place of the host's.
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/fd.h"
#include "http/find_curl.h"

namespace cloche {
namespace {

/// Where distributions keep the authorities that they trust. The proxy's wall shows each.
constexpr std::array kBundles{
    "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Gentoo, NixOS
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora, RHEL, Amazon Linux
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",  // SUSE
    "/etc/ssl/cert.pem"};
constexpr const char* kFolder = "/etc/ssl/certs";

/// A handle with the defaults that a distribution builds into its own libcurl.
CURL* new_handle() {
  CURL* handle = ::curl_easy_init();
  // Not `access`, which the proxy's wall refuses.
  const auto* const bundle = std::ranges::find_if(
      kBundles, [](const char* path) { return bool(open_file(path, O_RDONLY)); });
  // With neither, it trusts nobody.
  if (bundle != kBundles.end()) {
    ::curl_easy_setopt(handle, CURLOPT_CAINFO, *bundle);
    ::curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, *bundle);
  }
  ::curl_easy_setopt(handle, CURLOPT_CAPATH, kFolder);
  ::curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, kFolder);
  return handle;
}

}  // namespace

Expected<Curl> find_curl() {
  Curl curl;
#define CLOCHE_BIND(name) curl.name = &::curl_##name;
  CLOCHE_CURL_FUNCTIONS(CLOCHE_BIND)
#undef CLOCHE_BIND
  curl.easy_init = &new_handle;
  return curl;
}

}  // namespace cloche
