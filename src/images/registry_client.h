// Reading from one repository, by the OCI distribution protocol.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "http/client.h"
#include "http/sign_in.h"
#include "images/image_reference.h"

namespace cloche::image {

/// It signs in when it is asked to, follows redirects, and tries again after a passing fault. Only
/// the registry itself sees a token, and only it and the token service that it names see a login.
class RegistryClient {
 public:
  /// Takes the pieces of a body, each with its offset. The offset is 0 again for another try.
  using Sink = std::function<Expected<void>(std::uint64_t offset, std::string_view piece)>;

  explicit RegistryClient(Reference reference) : reference_(std::move(reference)) {}

  /// `path` is within the repository, as "manifests/latest" is. Returns the size of the body, whose
  /// content is not checked. An error of `sink` ends it.
  Expected<std::uint64_t> get(const std::string& path, const Sink& sink);

 private:
  struct Answer {
    /// With a body only if the request did not succeed.
    HttpResponse response;
    /// Where it came from, after redirects.
    std::string origin;
    std::uint64_t size = 0;
  };

  Expected<Url> find_server();
  Expected<Answer> send(Url url, HttpRequest request, const Sink& sink);
  Expected<Answer> send_patiently(const Url& url, const HttpRequest& request, const Sink& sink);
  /// Each returns the value of an Authorization header.
  Expected<std::string> sign_in(const Headers& refusal);
  Expected<std::string> fetch_token(http::Challenges::mapped_type challenge);

  Reference reference_;
  http::Client client_;
  std::optional<Url> server_;
  std::string authorization_;
};

/// Keeps a body of up to `limit` bytes in `text`.
RegistryClient::Sink into_text(std::string& text, std::size_t limit);

}  // namespace cloche::image
