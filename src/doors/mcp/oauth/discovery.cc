#include "doors/mcp/oauth/discovery.h"

#include <algorithm>
#include <set>

#include "base/errors.h"
#include "base/value_texts.h"
#include "http/sign_in.h"

namespace cloche::mcp::oauth {
namespace {

/// Without a last slash.
std::string path_of(const Url& url) {
  return std::string(trim_end(std::string_view(url.target).substr(0, url.target.find('?')), "/"));
}

/// The first of the documents that exists and has `key`. Null if none does.
Expected<Value> first_document(Web& web, const std::vector<std::string>& urls,
                               std::string_view key) {
  for (const std::string& url : urls) {
    JsonReply reply = CLOCHE_TAKE(web.get(url));
    if (reply.is_ok() && !reply.body[key].is_null()) {
      return std::move(reply.body);
    }
  }
  return Value();
}

/// RFC 9728.
Expected<Value> describe_resource(Web& web, const Challenge& challenge) {
  const std::string root = web.server().origin() + "/.well-known/oauth-protected-resource";
  std::vector<std::string> urls;
  if (!challenge.resource_metadata.empty()) {
    urls.push_back(challenge.resource_metadata);
  }
  if (const std::string path = path_of(web.server()); !path.empty()) {
    urls.push_back(root + path);
  }
  urls.push_back(root);
  return first_document(web, urls, "authorization_servers");
}

/// RFC 8414 and OpenID Connect, in the order that MCP prescribes.
Expected<Value> describe_issuer(Web& web, std::string_view issuer) {
  const Url url = CLOCHE_TAKE(web.checked(issuer));
  const std::string path = path_of(url);
  std::vector<std::string> urls{cat(url.origin(), "/.well-known/oauth-authorization-server", path),
                                cat(url.origin(), "/.well-known/openid-configuration", path)};
  if (!path.empty()) {
    urls.push_back(cat(url.origin(), path, "/.well-known/openid-configuration"));
  }
  Value metadata = CLOCHE_TAKE(first_document(web, urls, "token_endpoint"));
  // Libraries add a slash to a bare origin, or drop it, and that names nobody else.
  const std::string_view named = metadata["issuer"].text();
  if (!metadata.is_null() && trim_end(named, "/") != trim_end(issuer, "/")) {
    return fail("the authorisation server ", quote(issuer), " claims to be ", quote(named));
  }
  return metadata;
}

/// Under revision 2025-03-26 a server is its own issuer, and need not describe itself.
Expected<Authority> own_authority(Web& web) {
  const std::string origin = web.server().origin();
  Value metadata = CLOCHE_TAKE(describe_issuer(web, origin));
  if (metadata.is_null()) {
    metadata = Value::Map{{"issuer", origin},
                          {"authorization_endpoint", origin + "/authorize"},
                          {"token_endpoint", origin + "/token"},
                          {"registration_endpoint", origin + "/register"},
                          {"code_challenge_methods_supported", Value::List{"S256"}}};
  }
  return Authority{std::move(metadata), address_of(web.server())};
}

}  // namespace

Challenge challenge_in(const Headers& headers) {
  auto bearer = http::challenges_in(headers)["bearer"];
  Challenge challenge;
  challenge.error = std::move(bearer["error"]);
  challenge.scope = std::move(bearer["scope"]);
  challenge.resource_metadata = std::move(bearer["resource_metadata"]);
  return challenge;
}

bool covers(const Url& resource, const Url& server) {
  return resource.origin() == server.origin() &&
         (path_of(server) + '/').starts_with(path_of(resource) + '/');
}

bool Authority::lists(std::string_view key, std::string_view item) const {
  return std::ranges::count(metadata[key].items(), Value(item)) > 0;
}

Expected<Authority> discover(Web& web, const Challenge& challenge) {
  CLOCHE_TRY(web.checked(address_of(web.server())));
  const Value described = CLOCHE_TAKE(describe_resource(web, challenge));
  const std::vector<std::string> issuers = texts_of(described["authorization_servers"]);
  if (issuers.empty()) {
    return own_authority(web);
  }
  // Or a server could have the user sign in to another one, and be sent the token.
  const std::string_view resource = described["resource"].text();
  if (const auto url = web.checked(resource); !url || !covers(*url, web.server())) {
    return fail("it asks for a token for ", quote(resource), ", which is another server");
  }
  Value metadata = CLOCHE_TAKE(describe_issuer(web, issuers.front()));
  if (metadata.is_null()) {
    return fail("its authorisation server ", quote(issuers.front()), " does not describe itself");
  }
  return Authority{std::move(metadata), std::string(resource),
                   join(texts_of(described["scopes_supported"]), " ")};
}

std::string join_scopes(std::string_view first, std::string_view second) {
  const std::string both = cat(first, ' ', second);
  std::set<std::string_view> seen;
  std::vector<std::string_view> scopes;
  for (const std::string_view scope : split(both, ' ')) {
    if (!scope.empty() && seen.insert(scope).second) {
      scopes.push_back(scope);
    }
  }
  return join(scopes, " ");
}

}  // namespace cloche::mcp::oauth
