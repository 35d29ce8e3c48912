#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "cloche/options.h"

namespace cloche {

/// How much a guest may still add to its writable mounts. Any thread may use it.
class DiskBudget {
 public:
  /// What each new name counts as.
  static constexpr std::uint64_t kEntryBytes = 4096;

  explicit DiskBudget(std::uint64_t limit) : limit_(limit) {}
  /// ENOSPC, and nothing taken, if there is not that much.
  Expected<void> take(std::uint64_t bytes);
  /// Deleting the host's own files earns no more than has been taken.
  void give_back(std::uint64_t bytes);

 private:
  std::uint64_t limit_;
  std::atomic<std::uint64_t> used_ = 0;
};

/// A name, and the folder that it is in.
struct FolderEntry {
  Fd folder;
  std::string name;
};

struct OpenFile {
  Fd fd;
  struct stat status = {};
};

/// One mount. Every path is opened beneath a descriptor that was opened once, through no symlink,
/// so neither a path nor a rename, on either side, leads out. Paths are those of broker/mounts.h.
/// After `open`, an error has an errno and no message.
class MountedTree {
 public:
  static Expected<MountedTree> open(const Mount& mount, std::shared_ptr<DiskBudget> budget);

  const std::string& guest_path() const { return guest_path_; }
  /// With symlinks resolved. It is for comparing, and never for opening.
  const std::string& host_path() const { return host_path_; }
  bool writable() const { return writable_; }
  bool is_file() const { return !file_name_.empty(); }
  DiskBudget& budget() const { return *budget_; }

  /// Whatever is at `path`, a symlink included, without opening it for reading or writing.
  Expected<OpenFile> examine(std::string_view path) const;
  /// Refuses all but a regular file.
  Expected<OpenFile> open_regular(std::string_view path, int flags) const;
  Expected<Fd> open_folder(std::string_view path) const;
  /// For a change of `path`'s attributes. The name of a mounted folder itself is ".".
  Expected<FolderEntry> locate(std::string_view path) const;
  /// For adding or removing the name, which the mount itself cannot be.
  Expected<FolderEntry> locate_name(std::string_view path) const;

 private:
  Expected<Fd> open_beneath(std::string_view path, int flags) const;

  std::string guest_path_;
  std::string host_path_;
  bool writable_ = false;
  /// The folder itself; for a single file, the folder that holds `file_name_`.
  Fd root_;
  std::string file_name_;
  std::shared_ptr<DiskBudget> budget_;
};

/// An error that is only an errno.
inline Error code_error(int code) { return {.system_code = code}; }
/// The errno of a system call that returned a negative number.
Expected<void> check_call(std::int64_t returned);

/// Whether `path` is `folder`, or beneath it, by their text.
bool is_within(std::string_view path, std::string_view folder);
/// The parts between slashes, without empty ones and ".".
std::vector<std::string_view> names_in(std::string_view path);

}  // namespace cloche
