#include "tiers/wasm/guests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "base/compression.h"
#include "base/errors.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "tiers/wasm/image.h"
#include "tiers/wasm/image_cache.h"
#include "tiers/wasm/layer.h"
#include "tiers/wasm/shipped.h"

namespace cloche::wasm {
namespace {

/// An empty file beside a kept guest that came from a release, and not from an export.
constexpr std::string_view kOwnMark = ".own";

/// Ends the name of a large file that could not be linked, and so is kept compressed.
constexpr const char* kPacked = ".zst";
constexpr std::size_t kLargestPlainCopy = 32 << 20;

bool is_kept(const std::string& path) { return exists(path) || exists(path + kPacked); }

Expected<std::string> read_kept(const std::string& path) {
  return exists(path) || !is_kept(path)
             ? read_file(path, kLargestImage)
             : decompress(CLOCHE_TAKE(read_file(path + kPacked, kLargestImage)), kLargestImage);
}

std::string_view variant_name(bool metered) { return metered ? "metered" : "plain"; }

/// A guest of this release, or one of its warm images.
struct Shipped {
  const ShippedGuest* guest = nullptr;
  const ShippedLayer* layer = nullptr;
};

/// Its `guest` is null if `id` names none.
Shipped find_shipped(Language language, std::string_view id) {
  // Most sessions end here, without a look at any other file.
  if (const auto usual = default_guest(language); usual && (id.empty() || id == (*usual)->id)) {
    return {*usual};
  }
  for (const ShippedGuest* guest : shipped_guests(language)) {
    if (id == guest->id) {
      return {guest};
    }
    for (const ShippedLayer& layer : shipped_layers(*guest)) {
      if (id == layer.id) {
        return {guest, &layer};
      }
    }
  }
  return {};
}

Expected<std::string> kept_stem(const std::string& state_dir, std::string_view id) {
  if (!is_hex(id, ImageHeader{}.id.size())) {
    return fail("the snapshot names its guest as ", quote(id), ", which is not a SHA-256");
  }
  return cat(CLOCHE_TAKE(state_folder(state_dir, "guests")), '/', id);
}

/// Native code is never taken from a snapshot: it is made here, once for each build of the
/// compiler.
Expected<std::string> compile_kept(const std::string& stem, bool metered) {
  const std::string compiler = CLOCHE_TAKE(runtime_file("cloche-compile"));
  struct stat build{};
  ::stat(compiler.c_str(), &build);
  std::string code =
      cat(stem, '.', build.st_size, '-', build.st_mtime, '.', variant_name(metered), ".cwasm");
  if (exists(code)) {
    return code;
  }
  const LongStep step("compiling the guest of another release, once");
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  Process process = CLOCHE_TAKE(Process::start({
      .arguments = {compiler, std::string(variant_name(metered)), stem + ".wasm", code},
      .descriptors = {-1, theirs.get(), theirs.get()},
  }));
  theirs.reset();
  const std::string complaint = CLOCHE_TAKE(read_all(ours.get(), 1 << 20, "the compiler's output"));
  if (const int status = process.wait(); !exists(code)) {
    return fail("cannot compile the snapshot's guest: the compiler ", describe_wait_status(status),
                ": ", quote(complaint));
  }
  return code;
}

Expected<void> link_or_copy(const std::string& from, const std::string& to) {
  if (::link(from.c_str(), to.c_str()) == 0 || errno == EEXIST) {
    return {};
  }
  const std::string content = CLOCHE_TAKE(read_file(from, kLargestImage));
  // A module and its image are read only once the installation has changed, but a layer is mapped.
  if (content.size() > kLargestPlainCopy && !to.ends_with(".layer")) {
    return replace_file(to + kPacked, CLOCHE_TAKE(compress(content)), 0600);
  }
  return replace_file(to, content, 0600);
}

Expected<WorkerSpec> find_whole_guest(const Options& options, std::string_view id, bool metered) {
  WorkerSpec spec{.guest_id = std::string(id), .metered = metered, .memory_limit = *options.memory};
  if (const Shipped ours = find_shipped(options.language, id); ours.guest && !ours.layer) {
    spec.guest_id = ours.guest->id;
    spec.reuse = Reuse::kInstance;
    spec.image = ours.guest->stem + ".image";
    spec.code = cat(ours.guest->stem, '.', variant_name(metered), ".cwasm");
    return spec;
  }
  CLOCHE_TRY(default_guest(options.language));
  const std::string stem = CLOCHE_TAKE(kept_stem(options.state_dir, id));
  spec.image = stem + ".image";
  for (const std::string& path : {stem + ".wasm", spec.image}) {
    if (!exists(path) && is_kept(path)) {
      CLOCHE_TRY(replace_file(path, CLOCHE_TAKE(read_kept(path)), 0600));
    }
  }
  if (!exists(spec.image)) {
    return fail("the snapshot needs guest ", id.substr(0, 12),
                " of another build, which is not in ",
                "this state folder; use the folder that it was made with, or `cloche sessions ",
                "export` there and `import` here");
  }
  spec.code = CLOCHE_TAKE(compile_kept(stem, metered));
  return spec;
}

struct FoundLayer {
  /// Empty if the id is not that of a layer.
  std::string path;
  std::string base;
};

Expected<FoundLayer> find_layer(const Options& options, std::string_view id) {
  if (const Shipped ours = find_shipped(options.language, id); ours.guest || id.empty()) {
    return ours.layer ? FoundLayer{ours.layer->path, ours.guest->id} : FoundLayer{};
  }
  std::string path = CLOCHE_TAKE(kept_stem(options.state_dir, id)) + ".layer";
  if (!exists(path)) {
    path = CLOCHE_TAKE(cached_image_path(options.state_dir, id));
  }
  return exists(path) ? FoundLayer{path, CLOCHE_TAKE(read_layer(path)).base} : FoundLayer{};
}

Expected<void> mark_as_own(const std::string& stem) {
  CLOCHE_TRY(open_file(cat(stem, kOwnMark), O_WRONLY | O_CREAT));
  return {};
}

Expected<void> keep_shipped(const std::string& state_dir, const ShippedGuest& guest) {
  const std::string stem = CLOCHE_TAKE(kept_stem(state_dir, guest.id));
  if (exists(cat(stem, kOwnMark))) {
    return {};
  }
  // The image comes second, so that where there is an image there is a whole guest.
  CLOCHE_TRY(link_or_copy(guest.stem + ".wasm", stem + ".wasm"));
  CLOCHE_TRY(link_or_copy(guest.stem + ".image", stem + ".image"));
  return mark_as_own(stem);
}

/// Keeps a warm image of this release's Python as a layer, which spares minutes of compiling its
/// module again. False if `files` are of any other guest.
Expected<bool> keep_as_layer(const std::string& state_dir, const std::string& stem,
                             const GuestFiles& files) {
  for (const ShippedGuest* guest : shipped_guests(Language::kPython)) {
    // Reading no more than its size is enough to tell.
    const auto module = read_file(guest->stem + ".wasm", files.module.size());
    if (stem.ends_with(guest->id) || !module || *module != files.module) {
      continue;
    }
    const std::string base = CLOCHE_TAKE(read_file(guest->stem + ".image", kLargestImage));
    if (const auto layer = layer_of_image(files.image, base)) {
      CLOCHE_TRY(keep_shipped(state_dir, *guest));
      CLOCHE_TRY(replace_file(stem + ".layer", *layer, 0600));
      return true;
    }
  }
  return false;
}

}  // namespace

Expected<WorkerSpec> find_guest(const Options& options, std::string_view id, bool metered) {
  FoundLayer layer = CLOCHE_TAKE(find_layer(options, id));
  WorkerSpec spec =
      CLOCHE_TAKE(find_whole_guest(options, layer.path.empty() ? id : layer.base, metered));
  spec.tenant = options.tenant;
  if (!layer.path.empty()) {
    spec.guest_id = id;
    spec.base = std::exchange(spec.image, std::move(layer.path));
  }
  return spec;
}

Expected<void> keep_guest(const Options& options, std::string_view id) {
  const std::string stem = CLOCHE_TAKE(kept_stem(options.state_dir, id));
  const Shipped ours = find_shipped(options.language, id);
  if (ours.guest && !ours.layer) {
    return keep_shipped(options.state_dir, *ours.guest);
  }
  if (exists(cat(stem, kOwnMark))) {
    return {};
  }
  const std::string path =
      ours.layer ? ours.layer->path : CLOCHE_TAKE(cached_image_path(options.state_dir, id));
  if (!exists(path)) {
    return {};
  }
  // The base comes first, so that where there is a layer there is a whole guest.
  if (const Shipped base = find_shipped(options.language, CLOCHE_TAKE(read_layer(path)).base);
      base.guest) {
    CLOCHE_TRY(keep_shipped(options.state_dir, *base.guest));
  }
  CLOCHE_TRY(link_or_copy(path, stem + ".layer"));
  return mark_as_own(stem);
}

bool is_own_guest(const Options& options, std::string_view id) {
  if (!id.empty() && find_shipped(options.language, id).guest) {
    return true;
  }
  const auto stem = kept_stem(options.state_dir, id);
  return stem && exists(cat(*stem, kOwnMark));
}

std::string base_of_kept_guest(const std::string& state_dir, std::string_view id) {
  const auto stem = kept_stem(state_dir, id);
  const auto layer = stem ? read_layer(*stem + ".layer") : stem.error();
  return layer ? layer->base : "";
}

Expected<GuestFiles> read_kept_guest(const std::string& state_dir, std::string_view id) {
  const std::string base = base_of_kept_guest(state_dir, id);
  const std::string stem = CLOCHE_TAKE(kept_stem(state_dir, base.empty() ? id : base));
  GuestFiles files;
  files.module = CLOCHE_TAKE(read_kept(stem + ".wasm"));
  files.image = CLOCHE_TAKE(read_kept(stem + ".image"));
  if (!base.empty()) {
    const std::string path = CLOCHE_TAKE(kept_stem(state_dir, id)) + ".layer";
    files.image =
        CLOCHE_TAKE(flatten_layer(CLOCHE_TAKE(read_file(path, kLargestImage)), files.image));
  }
  return files;
}

Expected<void> keep_guest_files(const std::string& state_dir, std::string_view id,
                                const GuestFiles& files) {
  const std::string stem = CLOCHE_TAKE(kept_stem(state_dir, id));
  const std::string base = base_of_kept_guest(state_dir, id);
  if (is_kept(CLOCHE_TAKE(kept_stem(state_dir, base.empty() ? id : base)) + ".image")) {
    return {};
  }
  // The hash leaves out the start of the header, which therefore is checked apart.
  const std::string start = cat(std::string_view(kImageMagic.data(), kImageMagic.size()), id);
  if (guest_id(files.module, files.image) != id || !files.image.starts_with(start)) {
    return fail("the guest in the export does not match its hash");
  }
  if (CLOCHE_TAKE(keep_as_layer(state_dir, stem, files))) {
    return {};
  }
  CLOCHE_TRY(replace_file(stem + ".wasm", files.module, 0600));
  CLOCHE_TRY(replace_file(stem + ".image", files.image, 0600));
  // A layer whose base has been removed would be found before this.
  ::unlink((stem + ".layer").c_str());
  return {};
}

}  // namespace cloche::wasm
