#include "images/pull.h"

#include <map>
#include <numeric>
#include <set>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/spin.h"
#include "images/file_range.h"
#include "images/oci_descriptors.h"
#include "images/registry_client.h"

namespace cloche::image {
namespace {

constexpr int kDeepestIndex = 4;
constexpr std::size_t kMostPlatformsShown = 20;

/// A tar file whose members are written in pieces.
class ArchiveWriter {
 public:
  explicit ArchiveWriter(int file) : file_(file) {}

  Expected<void> begin(std::string_view name, std::uint64_t size) {
    std::string header(kBlockSize, '\0');
    header.replace(0, name.size(), name);
    // In base 256, since octal ends at 8 GiB.
    header.replace(124, 12, cat('\x80', std::string(3, '\0'), big_endian(size, 8)));
    header.replace(148, 8, 8, ' ');
    header[156] = '0';
    const auto add = [](unsigned sum, unsigned char byte) { return sum + byte; };
    unsigned sum = std::accumulate(header.begin(), header.end(), 0U, add);
    for (std::size_t digit = 6; digit-- > 0; sum /= 8) {
      header[148 + digit] = static_cast<char>('0' + (sum % 8));
    }
    start_ = end_;
    CLOCHE_TRY(write(0, header));
    start_ += kBlockSize;
    end_ = start_ + ((size + kBlockSize - 1) / kBlockSize * kBlockSize);
    return {};
  }

  /// At an offset within the member that was begun last.
  Expected<void> write(std::uint64_t offset, std::string_view piece) const {
    CLOCHE_TRY(or_errno(::lseek(file_, static_cast<off_t>(start_ + offset), SEEK_SET) >= 0,
                        "cannot write the archive"));
    return write_all(file_, piece);
  }

  Expected<void> add(std::string_view name, std::string_view content) {
    CLOCHE_TRY(begin(name, content.size()));
    return write(0, content);
  }

  Expected<void> finish() {
    start_ = end_;
    return write(0, std::string(2 * kBlockSize, '\0'));
  }

 private:
  static constexpr std::uint64_t kBlockSize = 512;

  int file_;
  std::uint64_t start_ = 0;
  std::uint64_t end_ = 0;
};

Error no_image_in(const Value& index) {
  std::set<std::string> platforms;
  for (const Value& entry : index["manifests"].items()) {
    if (entry["platform"]["os"].text("unknown") != "unknown" &&
        platforms.size() < kMostPlatformsShown) {
      platforms.insert(quote(describe_platform(entry["platform"])));
    }
  }
  return fail("it has no image for linux/", kArchitecture, platforms.empty() ? "" : ", only for ",
              join(platforms, ", "));
}

struct PulledManifest {
  std::string text;
  Value content;
};

Expected<PulledManifest> find_manifest(RegistryClient& registry, std::string version) {
  for (int depth = 0; depth <= kDeepestIndex; ++depth) {
    std::string text;
    CLOCHE_TRY(registry.get("manifests/" + version, into_text(text, kLargestDocument)));
    if (version.starts_with(kAlgorithm) && version != cat(kAlgorithm, sha256(text))) {
      return fail("the manifest ", version, " does not have its hash");
    }
    Value content = CLOCHE_TAKE(
        in_context(parse_json_within(text, kLargestDocument * 8), "its manifest is not JSON: "));
    if (is_image(content)) {
      return PulledManifest{std::move(text), std::move(content)};
    }
    if (content["manifests"].is_null()) {
      return fail("it is not a container image of OCI's format, or of Docker's second");
    }
    const std::vector<Value> entries = entries_for_this_host(content);
    if (entries.empty()) {
      return no_image_in(content);
    }
    version = cat(kAlgorithm, CLOCHE_TAKE(hash_in(entries[0]["digest"].text())));
  }
  return fail("its indexes nest more than ", kDeepestIndex, " deep");
}

/// The size of each by its hash, so that a layer which comes again is downloaded once.
Expected<std::map<std::string, std::uint64_t>> blobs_of(const Value& manifest,
                                                        std::uint64_t limit) {
  Value::List descriptors = manifest["layers"].items();
  if (descriptors.size() > kMostLayers) {
    return fail("it has more than ", kMostLayers, " layers");
  }
  descriptors.push_back(manifest["config"]);
  std::map<std::string, std::uint64_t> blobs;
  for (const Value& descriptor : descriptors) {
    const auto size = static_cast<std::uint64_t>(descriptor["size"].integer());
    if (blobs.emplace(CLOCHE_TAKE(hash_in(descriptor["digest"].text())), size).second) {
      if (size > limit) {
        return system_error(EFBIG, "cannot download");
      }
      limit -= size;
    }
  }
  return blobs;
}

Expected<void> download_blob(RegistryClient& registry, const std::string& hash, std::uint64_t size,
                             ArchiveWriter& archive) {
  CLOCHE_TRY(archive.begin("blobs/sha256/" + hash, size));
  const Error wrong_size = fail("the blob ", hash, " does not have the size that was promised");
  Clock::time_point shown = Clock::now();
  const auto keep = [&](std::uint64_t offset, std::string_view piece) -> Expected<void> {
    if (Clock::now() - shown > std::chrono::seconds(5)) {
      shown = Clock::now();
      say(cat("    ", offset >> 20, " of ", size >> 20, " MiB"));
    }
    return offset + piece.size() > size ? wrong_size : archive.write(offset, piece);
  };
  const std::uint64_t got = CLOCHE_TAKE(registry.get(cat("blobs/", kAlgorithm, hash), keep));
  return got == size ? Expected<void>() : wrong_size;
}

}  // namespace

Expected<Fd> pull_archive(const Reference& reference, std::uint64_t limit,
                          const std::string& scratch) {
  RegistryClient registry(reference);
  const PulledManifest manifest = CLOCHE_TAKE(find_manifest(registry, reference.version));
  const auto blobs = CLOCHE_TAKE(blobs_of(manifest.content, limit));
  Fd file = CLOCHE_TAKE(scratch_file(scratch));
  ArchiveWriter archive(file.get());
  const std::string hash = sha256(manifest.text);
  const Value entry = Value::Map{{"digest", cat(kAlgorithm, hash)}};
  CLOCHE_TRY(archive.add("index.json", write_json(Value::Map{{"manifests", Value::List{entry}}})));
  CLOCHE_TRY(archive.add("blobs/sha256/" + hash, manifest.text));
  for (std::size_t number = 0; const auto& [blob, size] : blobs) {
    say(cat("  downloading part ", ++number, " of ", blobs.size()));
    CLOCHE_TRY(download_blob(registry, blob, size, archive));
  }
  CLOCHE_TRY(archive.finish());
  return file;
}

}  // namespace cloche::image
