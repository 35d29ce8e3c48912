// The libcurl that a portable build carries, in place of the host's.
#include <fcntl.h>

#include <algorithm>

#include "base/fd.h"
#include "http/authorities.h"
#include "http/find_curl.h"

namespace cloche {
namespace {

constexpr const char* kFolder = "/etc/ssl/certs";

/// A handle with the defaults that a distribution builds into its own libcurl.
CURL* new_handle() {
  CURL* handle = ::curl_easy_init();
  // Not `access`, which the proxy's wall refuses.
  const auto* const bundle = std::ranges::find_if(
      kAuthorityBundles, [](const char* path) { return bool(open_file(path, O_RDONLY)); });
  // With neither, it trusts nobody.
  if (bundle != kAuthorityBundles.end()) {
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
