#include "tiers/wasm/guests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <mutex>

#include "base/errors.h"
#include "base/paths.h"
#include "base/per_process.h"
#include "tiers/wasm/image.h"

namespace cloche::wasm {
namespace {

/// An empty file beside a kept guest that came from a release, and not from an export.
constexpr std::string_view kOwnMark = ".own";

struct BuiltIn {
  std::string id;
  /// The path of each of its files, without the ending.
  std::string stem;
};

struct BuiltIns {
  std::mutex mutex;
  std::map<std::string_view, BuiltIn> by_name;
};

std::string_view variant_name(bool metered) { return metered ? "metered" : "plain"; }

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

Expected<const BuiltIn*> built_in(Language language) {
  if (language == Language::kBash) {
    return fail("the wasm tier has no bash; use the jail tier (--tier jail)");
  }
  const std::string_view name =
      name_of(language == Language::kTypeScript ? Language::kJavaScript : language);
  auto& known = per_process<BuiltIns>();
  const std::lock_guard lock(known.mutex);
  auto found = known.by_name.find(name);
  if (found == known.by_name.end()) {
    const std::string path = CLOCHE_TAKE(runtime_file(cat(name, ".image")));
    const Fd file = CLOCHE_TAKE(open_file(path, O_RDONLY));
    const ImageHeader header = CLOCHE_TAKE(read_image_header(file.get()));
    found = known.by_name
                .emplace(name, BuiltIn{std::string(header.name()), path.substr(0, path.rfind('.'))})
                .first;
  }
  return &found->second;
}

Expected<std::string> kept_stem(const std::string& state_dir, std::string_view id) {
  if (id.size() != ImageHeader{}.id.size() || id.find_first_not_of("0123456789abcdef") != id.npos) {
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
  return replace_file(to, CLOCHE_TAKE(read_file(from, kLargestImage)), 0600);
}

}  // namespace

Expected<WorkerSpec> find_guest(const Options& options, std::string_view id, bool metered) {
  const BuiltIn* ours = CLOCHE_TAKE(built_in(options.language));
  WorkerSpec spec{.metered = metered, .memory_limit = *options.memory};
  if (id.empty() || id == ours->id) {
    spec.guest_id = ours->id;
    spec.reuse = Reuse::kInstance;
    spec.image = ours->stem + ".image";
    spec.code = cat(ours->stem, '.', variant_name(metered), ".cwasm");
    return spec;
  }
  const std::string stem = CLOCHE_TAKE(kept_stem(options.state_dir, id));
  spec.guest_id = id;
  spec.image = stem + ".image";
  if (!exists(spec.image)) {
    return fail("the snapshot needs guest ", id.substr(0, 12),
                " of another build, which is not in ",
                "this state folder; use the folder that it was made with, or `cloche sessions ",
                "export` there and `import` here");
  }
  spec.code = CLOCHE_TAKE(compile_kept(stem, metered));
  return spec;
}

Expected<void> keep_guest(const Options& options, std::string_view id) {
  const BuiltIn* ours = CLOCHE_TAKE(built_in(options.language));
  const std::string stem = CLOCHE_TAKE(kept_stem(options.state_dir, id));
  if (id != ours->id || exists(cat(stem, kOwnMark))) {
    return {};
  }
  // The image comes second, so that where there is an image there is a whole guest.
  CLOCHE_TRY(link_or_copy(ours->stem + ".wasm", stem + ".wasm"));
  CLOCHE_TRY(link_or_copy(ours->stem + ".image", stem + ".image"));
  return replace_file(cat(stem, kOwnMark), "", 0600);
}

bool is_own_guest(const Options& options, std::string_view id) {
  if (const auto ours = built_in(options.language); ours && id == (*ours)->id) {
    return true;
  }
  const auto stem = kept_stem(options.state_dir, id);
  return stem && exists(cat(*stem, kOwnMark));
}

Expected<GuestFiles> read_kept_guest(const std::string& state_dir, std::string_view id) {
  const std::string stem = CLOCHE_TAKE(kept_stem(state_dir, id));
  GuestFiles files;
  files.module = CLOCHE_TAKE(read_file(stem + ".wasm", kLargestImage));
  files.image = CLOCHE_TAKE(read_file(stem + ".image", kLargestImage));
  return files;
}

Expected<void> keep_guest_files(const std::string& state_dir, std::string_view id,
                                const GuestFiles& files) {
  const std::string stem = CLOCHE_TAKE(kept_stem(state_dir, id));
  if (exists(stem + ".image")) {
    return {};
  }
  // The hash leaves out the start of the header, which therefore is checked apart.
  const std::string start = cat(std::string_view(kImageMagic.data(), kImageMagic.size()), id);
  if (guest_id(files.module, files.image) != id || !files.image.starts_with(start)) {
    return fail("the guest in the export does not match its hash");
  }
  CLOCHE_TRY(replace_file(stem + ".wasm", files.module, 0600));
  return replace_file(stem + ".image", files.image, 0600);
}

}  // namespace cloche::wasm
