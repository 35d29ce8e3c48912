#include "base/paths.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include "base/environment.h"
#include "base/errors.h"

namespace cloche {
namespace {

namespace fs = std::filesystem;

/// The program or shared library that this code is part of.
fs::path own_file() {
  Dl_info info{};
  link_map* map = nullptr;
  const bool known = ::dladdr1(reinterpret_cast<void*>(&own_file), &info,
                               reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) != 0;
  std::error_code ignored;
  return fs::canonical(known && map->l_name[0] != '\0' ? map->l_name : "/proc/self/exe", ignored);
}

std::string default_runtime_dir() {
  std::error_code ignored;
  if (const std::string chosen = from_environment("CLOCHE_RUNTIME_DIR"); !chosen.empty()) {
    return fs::absolute(chosen, ignored);
  }
  const fs::path beside = own_file().parent_path().parent_path() / "libexec/cloche";
  if (beside.is_absolute() && fs::is_directory(beside, ignored)) {
    return beside;
  }
  return CLOCHE_INSTALLED_RUNTIME_DIR;
}

struct RuntimeDir {
  std::mutex mutex;
  std::string path;
};

RuntimeDir& runtime_dir() {
  static RuntimeDir dir;
  return dir;
}

Expected<std::string> default_state_dir() {
  if (const std::string xdg = from_environment("XDG_STATE_HOME"); xdg.starts_with('/')) {
    return xdg + "/cloche";
  }
  if (const std::string home = from_environment("HOME"); !home.empty()) {
    return home + "/.local/state/cloche";
  }
  return fail("there is no state folder: set HOME or XDG_STATE_HOME, or name one with --state-dir");
}

Expected<void> make_private_folder(const fs::path& path) {
  const std::string what = cat("cannot use ", quote(path.native()), " as the state folder");
  struct stat status{};
  if ((::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) || ::stat(path.c_str(), &status) != 0) {
    return errno_error(what);
  }
  if (!S_ISDIR(status.st_mode)) {
    return system_error(ENOTDIR, what);
  }
  if (status.st_uid != ::geteuid()) {
    return fail(what, ": it belongs to another user");
  }
  if ((status.st_mode & 0077U) != 0 && ::chmod(path.c_str(), 0700) != 0) {
    return errno_error(what);
  }
  return {};
}

}  // namespace

void set_runtime_dir(std::string path) {
  const std::lock_guard lock(runtime_dir().mutex);
  runtime_dir().path = std::move(path);
}

Expected<std::string> runtime_file(std::string_view name) {
  RuntimeDir& dir = runtime_dir();
  const std::lock_guard lock(dir.mutex);
  if (dir.path.empty()) {
    dir.path = default_runtime_dir();
  }
  std::string path = cat(dir.path, '/', name);
  if (::access(path.c_str(), R_OK) != 0) {
    Error error = errno_error("cannot use ", quote(path));
    error.message += "; reinstall Cloche, or name the folder that holds it in CLOCHE_RUNTIME_DIR";
    error.message += " (in a checkout, run `make build`)";
    return error;
  }
  return path;
}

Expected<std::string> state_folder(const std::string& chosen, std::string_view part) {
  std::error_code ignored;
  const fs::path root =
      fs::absolute(chosen.empty() ? CLOCHE_TAKE(default_state_dir()) : chosen, ignored);
  // A root that exists may be shared with other things, so only our own parts of it are tightened.
  if (!fs::is_directory(root, ignored)) {
    fs::create_directories((root / "").parent_path().parent_path(), ignored);
    CLOCHE_TRY(make_private_folder(root));
  }
  CLOCHE_TRY(make_private_folder(root / part));
  return (root / part).native();
}

Expected<std::string> cache_folder(const std::string& state_dir, std::string_view part) {
  for (const auto& [variable, below] :
       {std::pair("CLOCHE_CACHE_DIR", ""), std::pair("XDG_CACHE_HOME", "/cloche"),
        std::pair("HOME", "/.cache/cloche")}) {
    if (const std::string base = from_environment(variable); base.starts_with('/')) {
      if (auto folder = state_folder(base + below, part)) {
        return folder;
      }
    }
  }
  return state_folder(state_dir, part);
}

void for_each_path(const std::string& folder, const std::function<void(const std::string&)>& use) {
  std::error_code code;
  for (fs::directory_iterator entry(folder, code); !code && entry != fs::directory_iterator();
       entry.increment(code)) {
    use(entry->path());
  }
}

std::vector<std::string> paths_in(const std::string& folder) {
  std::vector<std::string> paths;
  for_each_path(folder, [&](const std::string& path) { paths.push_back(path); });
  return paths;
}

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

Expected<std::string> made_absolute(const std::string& path) {
  std::error_code error;
  std::string whole = fs::absolute(path, error);
  if (error) {
    return system_error(error.value(), "cannot find the current folder");
  }
  return whole;
}

}  // namespace cloche
