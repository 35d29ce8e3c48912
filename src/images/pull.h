#pragma once

#include <cstdint>
#include <string>

#include "base/fd.h"
#include "images/image_reference.h"

namespace cloche::image {

/// Downloads the image for this host's processor, and returns it as an OCI archive that has no
/// name, in `scratch`. The manifests have been checked against their digests. The rest is left to
/// the reader of archives, like any other. EFBIG if there is more than `limit` to download.
Expected<Fd> pull_archive(const Reference& reference, std::uint64_t limit,
                          const std::string& scratch);

}  // namespace cloche::image
