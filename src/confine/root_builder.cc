#include "confine/root_builder.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/errors.h"

namespace cloche {
namespace {

using Kind = RootEntry::Kind;

Fd create_file(const Fd& folder, const std::string& name, mode_t mode) {
  return Fd(::openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

/// Makes a folder or a file, as `source` is, unless the name is taken. Returns what is there.
Fd make_mount_point(const Fd& folder, const std::string& name, const Fd& source) {
  struct stat status{};
  if (::fstat(source.get(), &status) != 0) {
    return {};
  }
  if (!S_ISDIR(status.st_mode)) {
    if (Fd file = create_file(folder, name, 0644); file || errno != EEXIST) {
      return file;
    }
  } else if (::mkdirat(folder.get(), name.c_str(), 0755) != 0 && errno != EEXIST) {
    return {};
  }
  return open_without_links(folder.get(), name);
}

}  // namespace

Fd open_without_links(int folder, const std::string& path) {
  open_how how{.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  return Fd(static_cast<int>(::syscall(SYS_openat2, folder, path.c_str(), &how, sizeof how)));
}

bool mount_on(const Fd& tree, const Fd& place) {
  return ::move_mount(tree.get(), "", place.get(), "",
                      MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

Expected<void> RootBuilder::add(const RootEntry& entry, const Fd& source) {
  if (!enter_folder_of(entry.path) || !put(entry, source)) {
    return errno_error("cannot make ", quote(entry.path), " in the jail");
  }
  return {};
}

bool RootBuilder::enter_folder_of(const std::string& path) {
  const std::string above = path.substr(0, path.rfind('/'));
  if (folder_ && above == folder_path_) {
    return true;
  }
  Fd folder = open_without_links(root_.get(), '.' + above);
  if (!folder && errno == ENOENT && !above.empty() && enter_folder_of(above) &&
      put({Kind::kFolder, above}, Fd())) {
    folder = open_without_links(root_.get(), '.' + above);
  }
  struct stat status{};
  if (!folder || ::fstat(folder.get(), &status) != 0) {
    return false;
  }
  folder_ = std::move(folder);
  folder_path_ = above;
  folder_is_own_ = std::ranges::find(own_devices_, status.st_dev) != own_devices_.end();
  return true;
}

bool RootBuilder::put(const RootEntry& entry, const Fd& source) const {
  const std::string name = entry.path.substr(entry.path.rfind('/') + 1);
  if (!folder_is_own_) {
    const bool must_be_new = entry.kind == Kind::kFile || entry.kind == Kind::kLink;
    const Fd place = must_be_new ? Fd() : open_without_links(folder_.get(), name);
    if (!place) {
      errno = EROFS;
      return false;
    }
    return !source || mount_on(source, place);
  }
  if (source) {
    const Fd place = make_mount_point(folder_, name, source);
    return place && mount_on(source, place);
  }
  if (entry.kind == Kind::kLink) {
    return ::symlinkat(entry.source.c_str(), folder_.get(), name.c_str()) == 0;
  }
  if (entry.kind == Kind::kFile) {
    const Fd file = create_file(folder_, name, entry.source.starts_with("#!") ? 0755 : 0644);
    return file && write_all(file.get(), entry.source);
  }
  return ::mkdirat(folder_.get(), name.c_str(), 0755) == 0 || errno == EEXIST;
}

}  // namespace cloche
