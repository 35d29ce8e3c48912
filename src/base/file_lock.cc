#include "base/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/errors.h"

namespace cloche {
namespace {

Expected<Fd> open_and_lock(const std::string& path, int flags, Lock kind) {
  Fd file = CLOCHE_TAKE(open_file(path, flags));
  const int operation =
      (kind == Lock::kShared ? LOCK_SH : LOCK_EX) | (kind == Lock::kExclusiveIfFree ? LOCK_NB : 0);
  while (::flock(file.get(), operation) != 0) {
    if (const int code = errno; code != EINTR) {
      return system_error(code, cat("cannot lock ", quote(path)));
    }
  }
  return file;
}

}  // namespace

Expected<Fd> lock_file(const std::string& path, Lock kind) {
  return open_and_lock(path, O_RDWR | O_CREAT, kind);
}

Expected<Fd> lock_existing_file(const std::string& path, Lock kind) {
  return open_and_lock(path, O_RDONLY, kind);
}

}  // namespace cloche
