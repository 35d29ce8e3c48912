#include "tiers/machine/machine.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/errors.h"
#include "base/paths.h"

namespace cloche {

Expected<Fd> make_nameless_file(const Options& options) {
  // On a disk the kernel can take the pages back when memory is short, so that comes first.
  const std::string folder = CLOCHE_TAKE(cache_folder(options.state_dir, "templates"));
  if (auto file = open_file(folder, O_TMPFILE | O_RDWR)) {
    return file;
  }
  Fd file(::memfd_create("cloche-machine", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file) {
    return errno_error("cannot make a file for a machine's state");
  }
  return file;
}

}  // namespace cloche
