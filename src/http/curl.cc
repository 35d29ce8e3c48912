#include "http/curl.h"

#include <dlfcn.h>

#include "base/errors.h"
#include "http/find_curl.h"

namespace cloche {

[[gnu::weak]] Expected<Curl> find_curl() {
  void* library = ::dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    library = ::dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
  }
  if (library == nullptr) {
    return fail("HTTP needs libcurl, which the host lacks (on Debian: apt install libcurl4)");
  }
  Curl curl;
#define CLOCHE_FIND(name)                                                             \
  curl.name = reinterpret_cast<decltype(curl.name)>(::dlsym(library, "curl_" #name)); \
  if (curl.name == nullptr) {                                                         \
    return fail("HTTP needs libcurl 7.68 or later, and the host's is older");         \
  }
  CLOCHE_CURL_FUNCTIONS(CLOCHE_FIND)
#undef CLOCHE_FIND
  return curl;
}

namespace {

Expected<Curl> open_library() {
  Curl curl = CLOCHE_TAKE(find_curl());
  if (const CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK) {
    return fail("libcurl did not start: ", curl.easy_strerror(code));
  }
  return curl;
}

}  // namespace

const Expected<Curl>& Curl::load() {
  // Never destroyed, because a transfer's thread may outlive `main`.
  static const auto* const kLoaded = new Expected<Curl>(open_library());
  return *kLoaded;
}

}  // namespace cloche
