// The readers of a saved machine's manifest and files.
#include <sys/mman.h>

#include <cstdlib>

#include "tiers/machine/manifest.h"
#include "tiers/machine/sparse_file.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cloche;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  static_cast<void>(read_manifest(input, PartPaths::kLeaveOut));

  const Fd file(::memfd_create("fuzzed", MFD_CLOEXEC));
  ByteReader reader(input);
  std::uint64_t budget = 1 << 20;
  // What has been accepted must be storable again.
  if (std::string again;
      unpack_sparse_file(reader, file.get(), budget) && !pack_sparse_file(file.get(), again)) {
    std::abort();
  }
  return 0;
}
