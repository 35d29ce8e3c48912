#include "obstacles.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/errors.h"
#include "base/fd.h"
#include "base/process_table.h"

namespace cloche::gvisor {
namespace {

namespace fs = std::filesystem;

/// What the process has open, has mapped, or works in. The paths of deleted files end in
/// " (deleted)". Other pipes and sockets are left out, since the host knows nothing of those.
std::set<std::string> files_of(const fs::path& process) {
  std::error_code error;
  std::vector<fs::path> links{process / "cwd", process / "root"};
  for (fs::directory_iterator fd(process / "fd", error), end; fd != end; fd.increment(error)) {
    links.push_back(fd->path());
  }
  std::set<std::string> files;
  for (const fs::path& link : links) {
    const std::string path = fs::read_symlink(link, error);
    if (path.starts_with('/') && (path.ends_with(" (deleted)") || !fs::is_other(link, error))) {
      files.insert(path);
    }
  }
  const auto maps = read_file(process / "maps", 16 << 20);
  std::istringstream lines(maps ? *maps : "");
  for (std::string line; std::getline(lines, line);) {
    if (const std::size_t start = line.find('/'); start != std::string::npos) {
      files.insert(line.substr(start));
    }
  }
  return files;
}

/// Whether preload.cc has marked one of its sockets.
bool watches_a_socket(const fs::path& process) {
  constexpr std::string_view kLabel = "flags:";
  std::error_code error;
  for (fs::directory_iterator fd(process / "fd", error), end; fd != end; fd.increment(error)) {
    if (!fs::read_symlink(fd->path(), error).native().starts_with("socket:")) {
      continue;
    }
    const auto about = read_file(process / "fdinfo" / fd->path().filename(), 4096);
    const std::size_t label = about ? about->find(kLabel) : std::string::npos;
    if (label != std::string::npos &&
        (std::strtoul(about->c_str() + label + kLabel.size(), nullptr, 8) & O_APPEND) != 0) {
      return true;
    }
  }
  return false;
}

}  // namespace

Expected<void> check_for_obstacles(const std::function<bool(const std::string&)>& is_lost) {
  // gVisor tells no version, but one that cannot save such sockets also refuses this flag.
  struct stat status{};
  const bool is_old = ::fstatat(AT_FDCWD, "/", &status, AT_NO_AUTOMOUNT) != 0;
  for (const auto& [pid, entry] : read_process_table("/proc")) {
    const fs::path process = cat("/proc/", pid);
    if (is_old && watches_a_socket(process)) {
      return fail("the guest's process ", pid,
                  " has a TCP socket in an event loop, which this runsc cannot save; close that "
                  "server or connection and try again, or use a runsc of 20240729 or later");
    }
    for (const std::string& path : is_lost ? files_of(process) : std::set<std::string>()) {
      if (is_lost(path)) {
        return fail("the guest's process ", pid, " uses ", quote(path),
                    ", which is no longer in its mount; close that file or leave that folder, and "
                    "try again");
      }
    }
  }
  return {};
}

}  // namespace cloche::gvisor
