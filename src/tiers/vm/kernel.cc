#include "tiers/vm/kernel.h"

#include <fcntl.h>
#include <fnmatch.h>

#include <array>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/cache.h"
#include "base/crypto.h"
#include "base/environment.h"
#include "base/errors.h"
#include "base/fd.h"
#include "base/file_stamp.h"
#include "base/long_step.h"
#include "base/path_text.h"
#include "base/paths.h"
#include "tiers/jail/system_root.h"
#include "tiers/vm/host_programs.h"

namespace cloche::vm {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPackage = "linux-image-cloud-amd64";
constexpr std::uint64_t kLargestKernel = 256 << 20;
constexpr std::array kModules{"virtio_mmio", "virtio_console", "virtio_blk",
                              "erofs",       "overlay",        "fuse"};

/// The match with the highest version, or nothing.
std::string newest(const std::string& folder, std::string_view pattern) {
  std::string best;
  for (const std::string& path : paths_in(folder)) {
    if (::fnmatch(std::string(pattern).c_str(), fs::path(path).filename().c_str(), 0) == 0 &&
        ::access(path.c_str(), R_OK) == 0 && ::strverscmp(path.c_str(), best.c_str()) > 0) {
      best = path;
    }
  }
  return best;
}

/// Copies modules into a folder, each after those that it needs.
class ModuleCopier {
 public:
  ModuleCopier(const std::string& from, std::string to) : to_(std::move(to)) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(from + "/kernel", error), end; entry != end;
         entry.increment(error)) {
      const std::string name = entry->path().filename();
      if (name.ends_with(".ko") || name.ends_with(".ko.xz")) {
        paths_[replace_all(name.substr(0, name.find('.')), "-", "_")] = entry->path();
      }
    }
  }

  Expected<void> copy(const std::string& name) {
    const auto found = paths_.extract(replace_all(name, "-", "_"));
    if (!found) {
      return {};  // It is built in, or has been copied.
    }
    const std::string content = CLOCHE_TAKE(read_module(found.mapped()));
    constexpr std::string_view kLabel{"\0depends=", 9};
    if (const std::size_t label = content.find(kLabel); label != std::string::npos) {
      for (const std::string_view need : split(content.c_str() + label + kLabel.size(), ',')) {
        CLOCHE_TRY(copy(std::string(need)));
      }
    }
    return replace_file(cat(to_, '/', next_number_++, '-', found.key(), ".ko"), content, 0644);
  }

 private:
  Expected<std::string> read_module(const std::string& path) const {
    if (!path.ends_with(".xz")) {
      return read_file(path, kLargestKernel);
    }
    const std::string plain = to_ + "/unpacked";
    CLOCHE_TRY(replace_file(plain + ".xz", CLOCHE_TAKE(read_file(path, kLargestKernel)), 0600));
    CLOCHE_TRY(run_program({CLOCHE_TAKE(need_program("xz", "xz-utils")), "-d", plain + ".xz"}));
    auto content = read_file(plain, kLargestKernel);
    ::unlink(plain.c_str());
    return content;
  }

  std::string to_;
  std::map<std::string, std::string> paths_;
  int next_number_ = 100;
};

/// Takes the kernel from the /boot and /lib/modules beneath `root`.
Expected<void> copy_kernel(const std::string& root, const std::string& image,
                           const std::string& to) {
  constexpr std::string_view kPrefix = "vmlinuz-";
  const std::string release = image.substr(image.rfind(kPrefix) + kPrefix.size());
  std::error_code ignored;
  std::string modules = cat(root, "/lib/modules/", release);
  if (!fs::is_directory(modules, ignored)) {
    modules = cat(root, "/usr/lib/modules/", release);
  }
  if (!fs::is_directory(modules, ignored)) {
    return fail("the kernel ", quote(release), " has no modules");
  }
  fs::create_directory(to + "/modules", ignored);
  ModuleCopier copier(modules, to + "/modules");
  for (const char* name : kModules) {
    CLOCHE_TRY(copier.copy(name));
  }
  const std::string content = CLOCHE_TAKE(read_file(image, kLargestKernel));
  CLOCHE_TRY(replace_file(to + "/vmlinuz", content, 0644));
  return replace_file(to + "/id", sha256(content), 0644);
}

/// Downloads into `folder` the package that `kPackage` stands for. `settings` are apt's options.
Expected<std::string> download_with(const std::string& folder,
                                    const std::vector<std::string>& settings) {
  const auto apt = [&](std::vector<std::string> command) {
    command.insert(command.end(), settings.begin(), settings.end());
    return run_program(std::move(command), folder);
  };
  const std::string needs = CLOCHE_TAKE(apt({"apt-cache", "depends", std::string(kPackage)}));
  constexpr std::string_view kLabel = "Depends: ";
  const std::size_t label = needs.find(cat(kLabel, "linux-image-"));
  if (label == std::string::npos) {
    return fail("apt does not know ", kPackage);
  }
  const std::size_t start = label + kLabel.size();
  CLOCHE_TRY(apt({"apt-get", "download", needs.substr(start, needs.find('\n', start) - start)}));
  return newest(folder, "*.deb");
}

Expected<std::string> download(const std::string& folder) {
  say("fetching Debian's cloud kernel for the vm tier");
  const LongStep step("fetching the kernel");
  if (auto package = download_with(folder, {})) {
    return package;
  }
  // The host's lists are missing or old. Lists of our own need no root, and leave those alone.
  std::error_code ignored;
  fs::create_directories(folder + "/lists/partial", ignored);
  const std::vector<std::string> settings{cat("-oDir::State::Lists=", folder, "/lists"),
                                          cat("-oDir::Cache=", folder)};
  CLOCHE_TRY(run_program({"apt-get", "update", settings[0], settings[1]}));
  return download_with(folder, settings);
}

/// `folder` is the path of a draft. `package` is empty if the user named none.
Expected<void> fill(const std::string& folder, std::string package) {
  std::error_code ignored;
  fs::create_directory(folder, ignored);
  if (const std::string own = newest("/boot", "vmlinuz-*-cloud-amd64");
      package.empty() && !own.empty()) {
    return copy_kernel("", own, folder);
  }
  const std::string scratch = folder + ".scratch";
  fs::create_directory(scratch, ignored);
  if (package.empty()) {
    package = CLOCHE_TAKE(download(scratch));
  }
  const std::string root = scratch + "/root";
  CLOCHE_TRY(run_program({CLOCHE_TAKE(need_program("dpkg-deb", "dpkg")), "-x", package, root}));
  const std::string image = newest(root + "/boot", "vmlinuz-*");
  if (image.empty()) {
    return fail(quote(package), " holds no /boot/vmlinuz");
  }
  return copy_kernel(root, image, folder);
}

Expected<GuestKernel> find_or_fetch(const Options& options) {
  const std::string named = from_environment("CLOCHE_VM_KERNEL");
  const std::string package = named.empty() ? "" : CLOCHE_TAKE(real_path(named));
  std::string recipe =
      package.empty() ? std::string(kPackage) : CLOCHE_TAKE(stamp_of(package, Stamp::kOfContent));
  for (const char* name : kModules) {
    recipe += cat(' ', name);
  }
  const std::string store = CLOCHE_TAKE(cache_folder(options.state_dir, "vm"));
  const Cache cache(CLOCHE_TAKE(real_path(store)));
  const auto make = [&](const std::string& path) { return fill(path, package); };
  const std::string folder =
      CLOCHE_TAKE(cache.provide("kernel-" + sha256(recipe).substr(0, 16), make, "id"));
  std::string id = CLOCHE_TAKE(read_file(folder + "/id", 64));
  return GuestKernel{{std::move(id), folder + "/vmlinuz"}, folder + "/modules"};
}

}  // namespace

Expected<GuestKernel> find_kernel(const Options& options) {
  auto kernel = find_or_fetch(options);
  if (!kernel) {
    return fail("the vm tier has no guest kernel (", kernel.error().message,
                "): download Debian's linux-image-VERSION-cloud-amd64 package, and name the .deb "
                "file in CLOCHE_VM_KERNEL");
  }
  return kernel;
}

Expected<void> verify(const GuestKernel& kernel) {
  const auto file = open_file(kernel.image.path, O_RDONLY);
  if (!file || CLOCHE_TAKE(sha256_of_file(file->get())) != kernel.image.id) {
    return fail("the vm tier's guest kernel is damaged: remove ",
                quote(parent_of(kernel.image.path)), ", and it is fetched again");
  }
  return {};
}

}  // namespace cloche::vm
