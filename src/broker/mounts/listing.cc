#include "broker/mounts/listing.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>

#include "base/errors.h"
#include "broker/mounts/tree.h"

namespace cloche {
namespace {

mode_t type_of(const Fd& folder, const dirent64& entry) {
  struct stat status = {};
  if (entry.d_type == DT_UNKNOWN &&
      ::fstatat(folder.get(), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
    return status.st_mode & S_IFMT;
  }
  return DTTOIF(entry.d_type);
}

}  // namespace

Expected<FolderPage> read_folder(const Fd& folder, std::int64_t cursor, std::size_t bytes) {
  CLOCHE_TRY(check_call(::lseek(folder.get(), cursor, SEEK_SET)));
  std::size_t room = std::clamp(bytes, sizeof(dirent64), kLargestPage);
  // The slack lets the last record, which may be short, be read as a whole `dirent64`.
  const auto records = std::make_unique_for_overwrite<char[]>(room + sizeof(dirent64));
  FolderPage page;
  while (room >= sizeof(dirent64)) {
    const ssize_t size = ::getdents64(folder.get(), records.get(), room);
    CLOCHE_TRY(check_call(size));
    if (size == 0) {
      page.next.reset();
      break;
    }
    for (ssize_t at = 0; at < size;) {
      const auto& entry = *reinterpret_cast<const dirent64*>(records.get() + at);
      const std::string_view name = entry.d_name;
      if (name != "." && name != "..") {
        page.items.push_back({std::string(name), type_of(folder, entry), entry.d_ino});
      }
      page.next = entry.d_off;
      at += entry.d_reclen;
    }
    room -= size;
  }
  return page;
}

}  // namespace cloche
