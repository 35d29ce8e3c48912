#include "images/oci_archive.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/json.h"
#include "images/oci_descriptors.h"

namespace cloche::image {
namespace {

constexpr std::size_t kMostManifests = 256;
constexpr std::size_t kLargestEnvironment = 128 << 10;

/// A file of the archive, and the hash that it must have, if anything gives one.
struct Blob {
  std::string path;
  std::string hash = {};
};

struct Manifest {
  Blob configuration;
  std::vector<Blob> layers = {};
  /// Of the processor, as the index gives it.
  std::string variant = {};
};

Expected<Blob> blob_of(const Value& descriptor) {
  const std::string hash = CLOCHE_TAKE(hash_in(descriptor["digest"].text()));
  return Blob{"blobs/sha256/" + hash, hash};
}

Expected<void> check_hash(const Blob& blob, const std::string& actual) {
  if (!blob.hash.empty() && blob.hash != actual) {
    return fail(quote(blob.path), " does not have its hash");
  }
  return {};
}

class Archive {
 public:
  explicit Archive(const FileTree& files) : files_(files) {}

  Expected<FileRange> content(const Blob& blob) const {
    const Node* node = files_.find(blob.path);
    if (node == nullptr || !S_ISREG(node->attributes.mode)) {
      return fail("it has no file ", quote(blob.path));
    }
    return node->content;
  }

  /// Fills in the hash of `blob`.
  Expected<Value> document(Blob& blob) const {
    const FileRange range = CLOCHE_TAKE(content(blob));
    if (range.size > kLargestDocument) {
      return fail(quote(blob.path), " is larger than ", describe_size(kLargestDocument));
    }
    const std::string text = CLOCHE_TAKE(read_range(range));
    CLOCHE_TRY(check_hash(blob, sha256(text)));
    blob.hash = sha256(text);
    return in_context(parse_json(text), quote(blob.path), " is not JSON: ");
  }

  /// Docker writes both lists, and some of its releases leave the first empty or wrong.
  Expected<Manifest> manifest() {
    const bool is_oci = files_.find("index.json") != nullptr;
    const bool is_dockers = files_.find("manifest.json") != nullptr;
    if (!is_oci && !is_dockers) {
      return fail("it has neither index.json nor manifest.json; make it with `docker save`");
    }
    std::vector<Manifest> found;
    if (is_oci) {
      found = CLOCHE_TAKE(usable_among(CLOCHE_TAKE(oci_manifests())));
    }
    if (found.empty() && is_dockers) {
      found = CLOCHE_TAKE(usable_among(CLOCHE_TAKE(docker_manifests())));
    }
    if (found.empty() && passed_over_) {
      return *passed_over_;
    }
    if (found.size() != 1) {
      return fail("it holds ", found.size(), " images for linux/", kArchitecture,
                  "; save exactly one");
    }
    return std::move(found[0]);
  }

 private:
  /// An index also lists what was never pulled. Why is said only if nothing else is left.
  bool passes_over(const Expected<void>& usable) {
    if (!usable && !passed_over_) {
      passed_over_ = usable.error();
    }
    return !usable;
  }

  Expected<void> check_present(const Blob& blob) const {
    CLOCHE_TRY(content(blob));
    return {};
  }

  Expected<void> check_usable(const Manifest& image, const Value& configuration) const {
    if (!suits_this_host(configuration)) {
      return fail("it is for ", quote(describe_platform(configuration)),
                  ", and this host needs linux/", kArchitecture);
    }
    if (configuration["rootfs"]["diff_ids"].items().size() != image.layers.size()) {
      return fail("its manifest and its configuration list different layers");
    }
    for (const Blob& layer : image.layers) {
      CLOCHE_TRY(check_present(layer));
    }
    return {};
  }

  /// Each image once, and of several variants of the processor only the lowest.
  Expected<std::vector<Manifest>> usable_among(std::vector<Manifest> listed) {
    if (listed.size() > kMostManifests) {
      return fail("it has more than ", kMostManifests, " manifests");
    }
    std::ranges::stable_sort(listed, {}, &Manifest::variant);
    std::vector<Manifest> usable;
    std::set<std::string> seen;
    for (Manifest& image : listed) {
      if ((!usable.empty() && image.variant != usable[0].variant) ||
          passes_over(check_present(image.configuration))) {
        continue;
      }
      const Value configuration = CLOCHE_TAKE(document(image.configuration));
      if (!passes_over(check_usable(image, configuration)) &&
          seen.insert(image.configuration.hash).second) {
        usable.push_back(std::move(image));
      }
    }
    return usable;
  }

  Expected<std::vector<Manifest>> oci_manifests() {
    std::vector<Manifest> found;
    std::set<std::string> seen;
    // Each document that is still to be read, with the variant that its index gave it.
    for (std::vector<std::pair<Blob, std::string>> ahead{{{"index.json"}, ""}}; !ahead.empty();) {
      auto [next, variant] = std::move(ahead.back());
      ahead.pop_back();
      const Value listed = CLOCHE_TAKE(document(next));
      for (const Value& entry : entries_for_this_host(listed)) {
        Blob blob = CLOCHE_TAKE(blob_of(entry));
        if (!passes_over(check_present(blob)) && seen.insert(blob.hash).second) {
          ahead.emplace_back(std::move(blob), entry["platform"]["variant"].text());
        }
      }
      if (seen.size() > kMostManifests || listed["layers"].items().size() > kMostLayers) {
        return fail("it has more than ", kMostManifests, " manifests or ", kMostLayers, " layers");
      }
      if (is_image(listed)) {
        Manifest image{CLOCHE_TAKE(blob_of(listed["config"])), {}, std::move(variant)};
        for (const Value& layer : listed["layers"].items()) {
          image.layers.push_back(CLOCHE_TAKE(blob_of(layer)));
        }
        found.push_back(std::move(image));
      }
    }
    return found;
  }

  /// Here only the configuration's name gives its hash. The configuration gives the layers'.
  Expected<std::vector<Manifest>> docker_manifests() const {
    Blob listing{"manifest.json"};
    const Value images = CLOCHE_TAKE(document(listing));
    std::vector<Manifest> found;
    for (const Value& listed : images.items()) {
      const std::string path(listed["Config"].text());
      std::string hash = std::filesystem::path(path).stem();
      hash.erase(0, hash.starts_with(kAlgorithm) ? kAlgorithm.size() : 0);
      Manifest image{{path, hash.size() == 64 ? hash : ""}};
      for (const Value& layer : listed["Layers"].items()) {
        image.layers.push_back({std::string(layer.text())});
      }
      if (image.layers.size() > kMostLayers) {
        return fail("it has more than ", kMostLayers, " layers");
      }
      found.push_back(std::move(image));
    }
    return found;
  }

  const FileTree& files_;
  std::optional<Error> passed_over_;
};

Expected<Environment> environment_of(const Value& configuration) {
  Environment environment;
  std::size_t size = 0;
  for (const Value& item : configuration["config"]["Env"].items()) {
    const std::string_view text = item.text();
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals == std::string_view::npos || text.find('\0') != std::string::npos) {
      return fail("its variable ", quote(text), " is not NAME=value");
    }
    if ((size += text.size()) > kLargestEnvironment) {
      return fail("its variables are larger than ", describe_size(kLargestEnvironment));
    }
    environment[std::string(text.substr(0, equals))] = text.substr(equals + 1);
  }
  return environment;
}

/// A copy of its own, so that what is used is what was checked.
Expected<Fd> checked_layer(const Archive& archive, const Blob& blob, std::string_view diff_id,
                           std::uint64_t limit, const std::string& scratch) {
  const FileRange stored = CLOCHE_TAKE(archive.content(blob));
  if (stored.size > limit) {
    return system_error(EFBIG, "cannot unpack");
  }
  Fd copy = CLOCHE_TAKE(scratch_file(scratch));
  CLOCHE_TRY(copy_range(stored, copy.get()));
  CLOCHE_TRY(check_hash(blob, CLOCHE_TAKE(sha256_of_file(copy.get()))));
  Fd plain = CLOCHE_TAKE(decompressed(std::move(copy), limit, scratch));
  if (cat(kAlgorithm, CLOCHE_TAKE(sha256_of_file(plain.get()))) != diff_id) {
    return fail(quote(blob.path), " does not have the hash that the configuration gives");
  }
  return plain;
}

}  // namespace

Expected<OciImage> read_oci_archive(Fd archive, std::uint64_t limit, const std::string& scratch) {
  if (struct stat status{}; ::fstat(archive.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    archive = CLOCHE_TAKE(spool(archive.get(), limit, scratch));
  }
  FileTree files;
  CLOCHE_TRY(files.add_layer(CLOCHE_TAKE(decompressed(std::move(archive), limit, scratch))));
  Archive contents(files);
  Manifest manifest = CLOCHE_TAKE(contents.manifest());
  const Value configuration = CLOCHE_TAKE(contents.document(manifest.configuration));
  const Value::List& diff_ids = configuration["rootfs"]["diff_ids"].items();
  OciImage image{{}, CLOCHE_TAKE(environment_of(configuration)), manifest.configuration.hash};
  for (std::size_t i = 0; i < diff_ids.size(); ++i) {
    say(cat("  reading layer ", i + 1, " of ", diff_ids.size()));
    Fd layer = CLOCHE_TAKE(
        checked_layer(contents, manifest.layers[i], diff_ids[i].text(), limit, scratch));
    limit -= CLOCHE_TAKE(whole_file(layer.get())).size;
    CLOCHE_TRY(image.tree.add_layer(std::move(layer)));
  }
  return image;
}

}  // namespace cloche::image
