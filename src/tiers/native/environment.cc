#include "tiers/native/environment.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "base/environment.h"
#include "base/errors.h"
#include "base/fd.h"
#include "broker/fetch/indexes.h"
#include "broker/proxy.h"
#include "http/authorities.h"

namespace cloche {
namespace {

constexpr std::uint64_t kLargestBundle = 1 << 20;

std::string certificates_in(const std::string& path) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  const auto text = read_file(path, kLargestBundle);
  std::string found;
  for (std::size_t end = 0; text;) {
    const std::size_t start = text->find(kBegin, end);
    if ((end = text->find(kEnd, start)) == std::string::npos) {
      break;
    }
    found += cat(text->substr(start, end - start), kEnd, '\n');
  }
  return found;
}

/// A wrong guess grants nothing: it only decides which connections the proxy is asked about.
bool names_loopback(const std::string& hosts) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{"127.", "::1", "localhost"},
      [text = lowercase(hosts)](const char* name) { return text.find(name) != std::string::npos; });
}

Expected<IndexSettings> settings_of_pip() {
  IndexSettings index;
  std::map<std::string, std::string> settings = CLOCHE_TAKE(pip_settings());
  std::string links;
  std::istringstream places(settings["find-links"]);
  for (std::string place; places >> place;) {
    const std::string path = place.substr(place.starts_with("file://") ? 7 : 0);
    if (path.find("://") != std::string::npos) {
      links += place + ' ';
    } else if (::access(path.c_str(), R_OK) == 0) {
      index.folders.push_back({path, cat("/opt/cloche/links/", index.folders.size())});
      links += index.folders.back().guest + ' ';
    }
  }
  index.environment = {{"PIP_FIND_LINKS", links},
                       {"PIP_INDEX_URL", settings["index-url"]},
                       {"PIP_EXTRA_INDEX_URL", settings["extra-index-url"]},
                       {"PIP_NO_INDEX", settings["no-index"]},
                       {"PIP_TRUSTED_HOST", settings["trusted-host"]},
                       {"PIP_DEFAULT_TIMEOUT", settings["default-timeout"]}};
  std::erase_if(index.environment, [](const auto& entry) { return entry.second.empty(); });
  index.certificates = settings["cert"];
  index.proxy = settings["proxy"];
  std::istringstream urls(cat(settings["index-url"], ' ', settings["extra-index-url"], ' ', links));
  for (std::string url; urls >> url;) {
    if (url.starts_with("http") && trim_end(url, "/") != trim_end(settings["default-index"], "/")) {
      index.urls.push_back(url);
    }
  }
  return index;
}

}  // namespace

Environment session_environment() {
  // With no retry at all, pip would not say why it failed.
  return {{"PYTHONUNBUFFERED", "1"}, {"PIP_RETRIES", "1"}, {"NPM_CONFIG_FETCH_RETRIES", "0"}};
}

Environment proxy_environment(const std::vector<std::string>& allow_hosts,
                              const Environment& indexes, std::string_view node_preload) {
  // To pip and npm, an empty variable is none. A restored machine cannot be made to lose one.
  Environment environment{{"NODE_OPTIONS", cat("--require=", node_preload)},
                          {"PIP_RETRIES", ""},
                          {"NPM_CONFIG_FETCH_RETRIES", ""}};
  for (const char* name : {"HTTP_PROXY", "HTTPS_PROXY"}) {
    environment[name] = environment[lowercase(name)] = cat("http://127.0.0.1:", kProxyPort);
  }
  // Java reads none of the usual variables, and since Maven 3.9 that has to be told to ask Java.
  std::string& java = environment["JAVA_TOOL_OPTIONS"] =
      cat("-Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=", kProxyPort,
          " -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=", kProxyPort,
          " -Daether.connector.http.useSystemProperties=true");
  if (std::ranges::none_of(allow_hosts, names_loopback) &&
      std::ranges::none_of(indexes, names_loopback, &Environment::value_type::second)) {
    environment["NO_PROXY"] = environment["no_proxy"] = "localhost,127.0.0.1,::1";
  } else {
    java += " -Dhttp.nonProxyHosts=";
  }
  for (const char* name : {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT",
                           "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"}) {
    environment[name] = kGuestCertificates;
  }
  return environment;
}

std::string trusted_certificates(const std::string& authority, const std::string& also) {
  std::vector<const char*> candidates{::secure_getenv("SSL_CERT_FILE"),
                                      ::secure_getenv("CURL_CA_BUNDLE")};
  candidates.insert(candidates.end(), kAuthorityBundles.begin(), kAuthorityBundles.end());
  std::string own;
  for (const char* path : candidates) {
    own = own.empty() && path != nullptr ? certificates_in(path) : own;
  }
  const std::string more = also.empty() ? "" : certificates_in(also);
  return cat(authority, own, more == own ? "" : more);
}

Expected<IndexSettings> index_settings(std::string_view preset) {
  if (preset == "@pip") {
    return settings_of_pip();
  }
  const std::vector<std::string> urls = CLOCHE_TAKE(index_urls(preset));
  return IndexSettings{
      {{"NPM_CONFIG_REGISTRY", urls.front()}}, {}, from_environment("NODE_EXTRA_CA_CERTS"), urls};
}

}  // namespace cloche
