#include "tiers/machine/templates.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/cache.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "base/long_step.h"
#include "base/paths.h"
#include "tiers/machine/manifest.h"
#include "tiers/machine/sparse_file.h"

namespace cloche {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostTemplates = 24;
constexpr std::string_view kManifest = "/manifest.json";

std::string template_name(const std::string& identity) { return sha256(identity).substr(0, 32); }

Expected<std::shared_ptr<const SavedMachine>> load(const std::string& folder) {
  // Through one descriptor, so that the files are of one template even if it is being replaced.
  const Fd held = CLOCHE_TAKE(open_file(folder, O_RDONLY | O_DIRECTORY));
  const std::string within = cat("/proc/self/fd/", held.get());
  const std::string manifest = CLOCHE_TAKE(read_file(cat(within, kManifest), kLargestManifest));
  SavedMachine saved = CLOCHE_TAKE(read_manifest(manifest, PartPaths::kInclude));
  for (auto& [name, file] : saved.files) {
    file = CLOCHE_TAKE(open_file(cat(within, '/', name), O_RDONLY));
  }
  for (auto& [role, part] : saved.parts) {
    CLOCHE_TRY(take_lease(part));
  }
  ::futimens(held.get(), nullptr);
  return std::make_shared<const SavedMachine>(std::move(saved));
}

Expected<void> store(const SavedMachine& saved, const std::string& folder) {
  CLOCHE_TRY(or_errno(::mkdir(folder.c_str(), 0700) == 0, "cannot make ", quote(folder)));
  for (const auto& [name, file] : saved.files) {
    const Fd copy = CLOCHE_TAKE(open_file(cat(folder, '/', name), O_RDWR | O_CREAT | O_EXCL));
    CLOCHE_TRY(copy_sparse_file(file.get(), copy.get()));
    // Readable by all, for a machine that runs as another user and opens its descriptor anew.
    if (::fchmod(copy.get(), 0444) != 0 || ::fsync(copy.get()) != 0) {
      return errno_error("cannot write to ", quote(folder));
    }
  }
  return replace_file(cat(folder, kManifest), write_manifest(saved, PartPaths::kInclude), 0600);
}

void drop_oldest(const std::string& cache) {
  std::vector<std::pair<fs::file_time_type, std::string>> folders;
  for (const fs::path path : paths_in(cache)) {
    if (std::error_code ignored; !path.has_extension() && fs::is_directory(path, ignored)) {
      folders.emplace_back(fs::last_write_time(path, ignored), path.filename());
    }
  }
  std::ranges::sort(folders, std::greater());
  for (std::size_t i = kMostTemplates; i < folders.size(); ++i) {
    (void)Cache(cache).remove(folders[i].second);
  }
}

}  // namespace

Expected<std::shared_ptr<const SavedMachine>> provide_template(const std::string& identity,
                                                               const Options& options,
                                                               const TemplateMaker& make) {
  const std::string cache = CLOCHE_TAKE(cache_folder(options.state_dir, "templates"));
  const std::string name = template_name(identity);
  const std::string folder = Cache(cache).path_of(name);
  if (auto found = load(folder)) {
    return found;
  }
  const LongStep step("booting a machine for later ones to start from");
  const Cache::Draft draft = CLOCHE_TAKE(Cache(cache).draft(name));
  if (auto found = load(folder)) {
    return found;
  }
  CLOCHE_TRY(store(*CLOCHE_TAKE(make()), draft.path()));
  CLOCHE_TRY(draft.keep_as(folder));
  drop_oldest(cache);
  return load(folder);
}

void discard_template(const std::string& identity, const Options& options) {
  if (const auto cache = cache_folder(options.state_dir, "templates")) {
    (void)Cache(*cache).remove(template_name(identity));
  }
}

}  // namespace cloche
