#include "root.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <filesystem>
#include <set>

#include "base/errors.h"
#include "base/fd.h"
#include "confine/jail_user.h"
#include "tiers/native/programs.h"
#include "tiers/vm/guest_init.h"

namespace cloche::vm {
namespace {

namespace fs = std::filesystem;

Expected<void> load_modules() {
  std::error_code ignored;
  const std::set<fs::path> modules{fs::directory_iterator(kInitModules, ignored), {}};
  for (const fs::path& path : modules) {
    const Fd module = CLOCHE_TAKE(open_file(path, O_RDONLY));
    if (::syscall(SYS_finit_module, module.get(), "", 0) != 0) {
      return errno_error("cannot load ", path.native());
    }
  }
  fs::remove_all(kInitModules, ignored);
  return {};
}

Expected<void> mount_from(std::string_view source, const std::string& path, const char* type,
                          unsigned long flags, const char* options = "") {
  std::error_code ignored;
  fs::create_directories(path, ignored);
  if (::mount(std::string(source).c_str(), path.c_str(), type, flags, options) != 0) {
    return errno_error("cannot mount ", source, " at ", path);
  }
  return {};
}

/// The device is larger than `disk`, by more than ext4 needs for itself. This holds the rest back.
Expected<void> leave_free(std::uint64_t disk) {
  constexpr const char* kReserve = "/sys/fs/ext4/vdb/reserved_clusters";
  CLOCHE_TRY(write_setting(kReserve, "0"));
  struct statvfs space{};
  if (::statvfs("/layer", &space) != 0) {
    return errno_error("cannot measure the writable layer");
  }
  const std::uint64_t wanted = std::min<std::uint64_t>(disk / space.f_frsize, space.f_bavail);
  return write_setting(kReserve, cat(space.f_bavail - wanted));
}

Expected<void> fill_dev() {
  CLOCHE_TRY(mount_at("/dev/pts", "devpts", MS_NOSUID, "ptmxmode=0666,mode=0620,gid=5"));
  CLOCHE_TRY(mount_at("/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "size=100%"));
  for (const auto& [link, target] :
       {std::pair("/dev/fd", "/proc/self/fd"), std::pair("/dev/stdin", "fd/0"),
        std::pair("/dev/stdout", "fd/1"), std::pair("/dev/stderr", "fd/2")}) {
    if (::symlink(target, link) != 0) {
      return errno_error("cannot make ", link);
    }
  }
  return {};
}

}  // namespace

Expected<void> mount_at(const std::string& path, const char* type, unsigned long flags,
                        const char* options) {
  return mount_from(type, path, type, flags, options);
}

Expected<void> enter_image(std::uint64_t disk) {
  CLOCHE_TRY(load_modules());
  CLOCHE_TRY(fill_dev());
  if (const auto image = mount_from("/dev/vda", "/image", "erofs", MS_RDONLY); !image) {
    return fail("its image is damaged, or is not an EROFS file system that its kernel reads (",
                image.error().message, "): make it again with `cloche image build`");
  }
  // With `discard`, a snapshot does not keep what was deleted.
  CLOCHE_TRY(mount_from("/dev/vdb", "/layer", "ext4", MS_NOATIME, "discard,noinit_itable"));
  ::mkdir("/layer/changes", 0755);
  ::mkdir("/layer/work", 0755);
  // The layer lasts no longer than the machine's memory does, so nothing need wait for a sync.
  CLOCHE_TRY(mount_at("/new", "overlay", MS_NOATIME,
                      "lowerdir=/image,upperdir=/layer/changes,workdir=/layer/work,"
                      "redirect_dir=on,volatile"));
  const std::string kernels = cat("/new", kGuestKernels);
  CLOCHE_TRY(mount_from(kInitKernels, kernels, nullptr, MS_BIND));
  CLOCHE_TRY(mount_from(kInitKernels, kernels, nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY));
  CLOCHE_TRY(leave_free(disk));
  CLOCHE_TRY(mount_from("/dev", "/new/dev", nullptr, MS_MOVE));
  CLOCHE_TRY(mount_from("/sys", "/new/sys", nullptr, MS_MOVE));
  if (::chdir("/new") != 0 || ::mount(".", "/", nullptr, MS_MOVE, nullptr) != 0 ||
      ::chroot(".") != 0 || ::chdir("/work") != 0) {
    return errno_error("cannot enter /work in the image");
  }
  return {};
}

}  // namespace cloche::vm
