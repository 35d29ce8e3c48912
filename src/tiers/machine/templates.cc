#include "tiers/machine/templates.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/file_lock.h"
#include "base/paths.h"
#include "tiers/machine/manifest.h"
#include "tiers/machine/sparse_file.h"

namespace cloche {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostTemplates = 24;
/// It is written last, so a folder without it holds no template.
constexpr std::string_view kManifest = "/manifest.json";

Expected<std::string> folder_for(const std::string& identity, const Options& options) {
  return cat(CLOCHE_TAKE(cache_folder(options.state_dir, "templates")), '/',
             sha256(identity).substr(0, 32));
}

/// Making and removing a template take this lock; using one does not.
Expected<Fd> lock(const std::string& folder, Lock kind) {
  return lock_file(folder + ".lock", kind);
}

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
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  if (::mkdir(folder.c_str(), 0700) != 0) {
    return errno_error("cannot make ", quote(folder));
  }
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

void remove(const std::string& folder) {
  if (const auto locked = lock(folder, Lock::kExclusiveIfFree)) {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
}

void drop_oldest(const fs::path& cache) {
  std::vector<std::pair<fs::file_time_type, std::string>> folders;
  std::error_code code;
  std::error_code ignored;
  for (fs::directory_iterator entry(cache, code); !code && entry != fs::directory_iterator();
       entry.increment(code)) {
    if (entry->is_directory(ignored)) {
      folders.emplace_back(entry->last_write_time(ignored), entry->path());
    }
  }
  std::ranges::sort(folders, std::greater());
  for (std::size_t i = kMostTemplates; i < folders.size(); ++i) {
    remove(folders[i].second);
  }
}

}  // namespace

Expected<std::shared_ptr<const SavedMachine>> provide_template(const std::string& identity,
                                                               const Options& options,
                                                               const TemplateMaker& make) {
  const std::string folder = CLOCHE_TAKE(folder_for(identity, options));
  if (auto found = load(folder)) {
    return found;
  }
  const Fd locked = CLOCHE_TAKE(lock(folder, Lock::kExclusive));
  if (auto found = load(folder)) {
    return found;
  }
  CLOCHE_TRY(store(*CLOCHE_TAKE(make()), folder));
  drop_oldest(fs::path(folder).parent_path());
  return load(folder);
}

void discard_template(const std::string& identity, const Options& options) {
  if (const auto folder = folder_for(identity, options)) {
    remove(*folder);
  }
}

}  // namespace cloche
