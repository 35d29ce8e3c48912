#include "images/image_reference.h"

#include <algorithm>

#include "base/errors.h"
#include "images/oci_descriptors.h"

namespace cloche::image {
namespace {

constexpr std::string_view kDefaultServer = "registry-1.docker.io";
constexpr std::size_t kLongestRepository = 255;
constexpr std::size_t kLongestTag = 128;

bool is_repository(std::string_view text) {
  const auto is_part = [](std::string_view part) { return is_word(part, "._-"); };
  return !text.empty() && !text.ends_with('/') && text.size() <= kLongestRepository &&
         text == lowercase(text) && std::ranges::all_of(split(text, '/'), is_part);
}

bool is_tag(std::string_view text) {
  return is_made_of(text, "._-") && text.size() <= kLongestTag && text[0] != '.' && text[0] != '-';
}

}  // namespace

std::string_view usual_name_of(std::string_view registry) {
  return is_among(registry, {"index.docker.io", kDefaultServer}) ? kDefaultRegistry : registry;
}

Expected<Reference> Reference::parse(std::string_view text) {
  const std::size_t at = text.find('@');
  std::string_view name = text.substr(0, at);
  std::string_view registry = kDefaultRegistry;
  const std::string_view first = name.substr(0, name.find('/'));
  if (first != name && (first == "localhost" || first.find_first_of(".:") != std::string::npos)) {
    registry = usual_name_of(first);
    name.remove_prefix(first.size() + 1);
  }
  const std::size_t colon = name.find(':');
  const std::string_view tag = colon == std::string::npos ? "latest" : name.substr(colon + 1);
  name = name.substr(0, colon);
  if (!is_made_of(registry, ".-:[]") || !is_repository(name) || !is_tag(tag)) {
    // What comes before an @ may be a password.
    return fail("an image is named [HOST[:PORT]/]NAME[:TAG][@DIGEST], with NAME in lower case");
  }
  if (at != std::string::npos) {
    CLOCHE_TRY(hash_in(text.substr(at + 1)));
  }
  const bool is_official = registry == kDefaultRegistry && name.find('/') == std::string::npos;
  return Reference{lowercase(registry), cat(is_official ? "library/" : "", name),
                   std::string(at == std::string::npos ? tag : text.substr(at + 1))};
}

std::string Reference::server() const {
  return registry == kDefaultRegistry ? std::string(kDefaultServer) : registry;
}

std::string Reference::text() const {
  return cat(registry, '/', repository, version.starts_with(kAlgorithm) ? '@' : ':', version);
}

}  // namespace cloche::image
