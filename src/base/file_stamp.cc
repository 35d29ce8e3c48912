#include "base/file_stamp.h"

#include <sys/stat.h>

#include "base/errors.h"

namespace cloche {

Expected<std::string> stamp_of(const std::string& path, Stamp kind) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    const int code = errno;
    return system_error(code, cat("cannot use ", quote(path)));
  }
  const auto text = [](const timespec& time) { return cat(' ', time.tv_sec, '.', time.tv_nsec); };
  return cat(status.st_ino, ' ', status.st_size, text(status.st_mtim),
             kind == Stamp::kOfAnyChange ? text(status.st_ctim) : "");
}

}  // namespace cloche
