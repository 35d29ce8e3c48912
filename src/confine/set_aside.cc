#include "confine/set_aside.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include "base/errors.h"

namespace cloche {
namespace {

void give_owner(const std::string& folder, mode_t rights) {
  if (struct stat status{}; ::lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
                            (status.st_mode & rights) != rights) {
    ::chmod(folder.c_str(), (status.st_mode & ALLPERMS) | rights);
  }
}

}  // namespace

Expected<bool> set_aside(const std::string& path) {
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 && errno == EACCES) {
    for (std::size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;) {
      give_owner(path.substr(0, slash), S_IXUSR);
    }
  }
  if (::lstat(path.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) {
      return false;
    }
    return errno_error("cannot look for ", quote(path));
  }
  give_owner(path.substr(0, path.rfind('/')), S_IWUSR);
  // At random, or the guest could have taken the name.
  std::uint32_t number = 0;
  if (::getentropy(&number, sizeof number) != 0 ||
      ::rename(path.c_str(), cat(path, ".untrusted-", number).c_str()) != 0) {
    return errno_error("cannot rename ", quote(path));
  }
  return true;
}

}  // namespace cloche
