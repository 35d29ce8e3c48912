#include "tiers/gvisor/checkpoint.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <array>

#include "base/errors.h"
#include "tiers/gvisor/layout.h"
#include "tiers/machine/machine.h"

namespace cloche::gvisor {
namespace {

/// Our key and runsc's name for each file. Older versions write only the first.
constexpr std::array<std::pair<const char*, const char*>, 3> kFiles{
    {{"state", "checkpoint.img"}, {"pages", "pages.img"}, {"index", "pages_meta.img"}}};

Expected<Fd> copy_out(const Fd& source, std::uint64_t largest, const Options& options) {
  struct stat status{};
  // A sparse file could be of any size.
  if (::fstat(source.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) > largest) {
    return fail("runsc wrote something other than a checkpoint");
  }
  Fd copy = CLOCHE_TAKE(make_nameless_file(options));
  for (off_t done = 0; done < status.st_size;) {
    const auto rest = static_cast<std::size_t>(status.st_size - done);
    if (::sendfile(copy.get(), source.get(), &done, rest) <= 0) {
      return errno_error("cannot keep the machine's state");
    }
  }
  return copy;
}

}  // namespace

Expected<StateFiles> take_checkpoint(pid_t launcher, std::uint64_t largest,
                                     const Options& options) {
  StateFiles files;
  for (const auto& [key, name] : kFiles) {
    const auto file = open_file(cat("/proc/", launcher, "/root", kSaved, '/', name),
                                O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (file) {
      files[key] = CLOCHE_TAKE(copy_out(*file, largest, options));
    } else if (files.empty() || file.error().system_code != ENOENT) {
      return file.error();
    }
  }
  return files;
}

Expected<std::vector<Fd>> offer_checkpoint(const StateFiles& files, JailPlan& plan) {
  if (!files.contains(kFiles.front().first)) {
    return fail("the saved machine has no state");
  }
  std::vector<Fd> offered;
  for (const auto& [key, name] : kFiles) {
    const auto file = files.find(key);
    if (file == files.end()) {
      continue;
    }
    // runsc opens it anew, and under root as another user. Others cannot: it has no name, or lies
    // in a private folder.
    if (struct stat status{};
        ::fstat(file->second.get(), &status) != 0 ||
        ((status.st_mode & S_IROTH) == 0 && ::fchmod(file->second.get(), 0444) != 0)) {
      return errno_error("cannot share the machine's state with runsc");
    }
    plan.root.push_back({RootEntry::Kind::kLink, cat(kRestored, '/', name),
                         cat("/proc/1/fd/", kFirstStateFile + offered.size())});
    offered.push_back(CLOCHE_TAKE(open_file(cat("/proc/self/fd/", file->second.get()), O_RDONLY)));
  }
  return offered;
}

}  // namespace cloche::gvisor
