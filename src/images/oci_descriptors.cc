#include "images/oci_descriptors.h"

#include <algorithm>

#include "base/errors.h"

namespace cloche::image {

Expected<std::string> hash_in(std::string_view digest) {
  if (!digest.starts_with(kAlgorithm) || !is_hex(digest.substr(kAlgorithm.size()), 64)) {
    return fail("the digest ", quote(digest), " is not a SHA-256");
  }
  return std::string(digest.substr(kAlgorithm.size()));
}

bool suits_this_host(const Value& platform) {
  return platform["os"].text("linux") == "linux" &&
         platform["architecture"].text(kArchitecture) == kArchitecture;
}

std::string describe_platform(const Value& platform) {
  const std::string_view variant = platform["variant"].text();
  return cat(platform["os"].text(), '/', platform["architecture"].text(),
             variant.empty() ? "" : "/", variant);
}

bool is_image(const Value& manifest) {
  const auto is_layer = [](const Value& layer) {
    return layer["mediaType"].text("tar").find("tar") != std::string_view::npos;
  };
  return !manifest["config"].is_null() &&
         is_among(manifest["config"]["mediaType"].text(),
                  {"", "application/vnd.oci.image.config.v1+json",
                   "application/vnd.docker.container.image.v1+json", "application/octet-stream"}) &&
         std::ranges::all_of(manifest["layers"].items(), is_layer);
}

std::vector<Value> entries_for_this_host(const Value& index) {
  std::vector<Value> entries;
  for (const Value& entry : index["manifests"].items()) {
    const Value& notes = entry["annotations"];
    // BuildKit and containerd mark what only describes another image.
    if (suits_this_host(entry["platform"]) && notes["vnd.docker.reference.type"].is_null() &&
        notes["io.containerd.manifest.subject"].is_null()) {
      entries.push_back(entry);
    }
  }
  std::ranges::stable_sort(entries, {},
                           [](const Value& entry) { return entry["platform"]["variant"].text(); });
  return entries;
}

}  // namespace cloche::image
