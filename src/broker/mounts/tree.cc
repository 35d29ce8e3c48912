#include "broker/mounts/tree.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "base/errors.h"

namespace cloche {
namespace {

Expected<Fd> open_at(const Fd& folder, const std::string& path, int flags) {
  open_how how{.flags = static_cast<std::uint64_t>(flags | O_CLOEXEC | O_NOFOLLOW),
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS | RESOLVE_NO_SYMLINKS};
  Fd opened(static_cast<int>(::syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how)));
  CLOCHE_TRY(check_call(opened.get()));
  return opened;
}

Expected<OpenFile> with_status(Expected<Fd> opened) {
  OpenFile file;
  file.fd = CLOCHE_TAKE(opened);
  CLOCHE_TRY(check_call(::fstat(file.fd.get(), &file.status)));
  return file;
}

Expected<void> check_regular(const OpenFile& file) {
  struct statfs system = {};
  CLOCHE_TRY(check_call(::fstatfs(file.fd.get(), &system)));
  // The files in /proc pass for regular, but hold this process's secrets, and some block.
  if (!S_ISREG(file.status.st_mode) || system.f_type == PROC_SUPER_MAGIC) {
    return code_error(S_ISDIR(file.status.st_mode) ? EISDIR : EACCES);
  }
  return {};
}

}  // namespace

Expected<void> check_call(std::int64_t returned) {
  if (returned < 0) {
    return code_error(errno);
  }
  return {};
}

bool is_within(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

std::vector<std::string_view> names_in(std::string_view path) {
  std::vector<std::string_view> names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    if (!name.empty() && name != ".") {
      names.push_back(name);
    }
    path.remove_prefix(std::min(name.size() + 1, path.size()));
  }
  return names;
}

Expected<void> DiskBudget::take(std::uint64_t bytes) {
  std::uint64_t used = used_;
  do {
    if (bytes > limit_ - used) {
      return code_error(ENOSPC);
    }
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return {};
}

void DiskBudget::give_back(std::uint64_t bytes) {
  std::uint64_t used = used_;
  while (!used_.compare_exchange_weak(used, used - std::min(used, bytes))) {
  }
}

Expected<MountedTree> MountedTree::open(const Mount& mount, std::shared_ptr<DiskBudget> budget) {
  const std::string what = cat("cannot mount ", quote(mount.host));
  if (mount.host.find('\0') != std::string::npos) {
    return system_error(EINVAL, what);
  }
  std::array<char, PATH_MAX> resolved{};
  struct stat status = {};
  if (::realpath(mount.host.c_str(), resolved.data()) == nullptr ||
      ::stat(resolved.data(), &status) != 0) {
    return errno_error(what);
  }
  MountedTree tree;
  tree.guest_path_ = mount.guest;
  tree.host_path_ = resolved.data();
  tree.writable_ = mount.writable;
  tree.budget_ = std::move(budget);
  std::string folder = tree.host_path_;
  if (S_ISREG(status.st_mode)) {
    // By name, so that the guest sees the new file after an editor has replaced it.
    tree.file_name_ = folder.substr(folder.rfind('/') + 1);
    folder.resize(folder.rfind('/') + 1);
  } else if (!S_ISDIR(status.st_mode)) {
    return fail(what, ": it is neither a folder nor a regular file");
  }
  tree.root_.reset(::open(folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!tree.root_) {
    return errno_error(what);
  }
  if (const Expected<OpenFile> itself = tree.examine(""); !itself) {
    const int code = itself.error().system_code;
    return code == ENOSYS || code == EPERM
               ? fail(what,
                      ": mounts need the system call openat2 (Linux 5.6), which this kernel "
                      "lacks or this container's seccomp profile blocks")
               : system_error(code, what);
  }
  return tree;
}

Expected<Fd> MountedTree::open_beneath(std::string_view path, int flags) const {
  if (!is_file()) {
    return open_at(root_, path.empty() ? "." : std::string(path.substr(1)), flags);
  }
  if (!path.empty() || (flags & O_DIRECTORY) != 0) {
    return code_error(ENOTDIR);
  }
  return open_at(root_, file_name_, flags);
}

Expected<OpenFile> MountedTree::examine(std::string_view path) const {
  return with_status(open_beneath(path, O_PATH));
}

Expected<OpenFile> MountedTree::open_regular(std::string_view path, int flags) const {
  // Merely opening a device or FIFO has effects, so look first; and look again, in case of a swap.
  const OpenFile seen = CLOCHE_TAKE(examine(path));
  CLOCHE_TRY(check_regular(seen));
  OpenFile file = CLOCHE_TAKE(with_status(open_beneath(path, flags | O_NONBLOCK | O_NOCTTY)));
  CLOCHE_TRY(check_regular(file));
  // When root writes to a set-user-ID program, it stays one.
  if ((flags & O_ACCMODE) != O_RDONLY && (file.status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    return code_error(EPERM);
  }
  return file;
}

Expected<Fd> MountedTree::open_folder(std::string_view path) const {
  return open_beneath(path, O_RDONLY | O_DIRECTORY);
}

Expected<FolderEntry> MountedTree::locate(std::string_view path) const {
  if (!path.empty()) {
    return locate_name(path);
  }
  Fd root = CLOCHE_TAKE(open_at(root_, ".", O_PATH));
  return FolderEntry{std::move(root), is_file() ? file_name_ : "."};
}

Expected<FolderEntry> MountedTree::locate_name(std::string_view path) const {
  if (path.empty()) {
    return code_error(EBUSY);
  }
  const std::size_t slash = path.rfind('/');
  Fd folder = CLOCHE_TAKE(open_beneath(path.substr(0, slash), O_PATH | O_DIRECTORY));
  return FolderEntry{std::move(folder), std::string(path.substr(slash + 1))};
}

}  // namespace cloche
