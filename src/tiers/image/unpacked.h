// The cache of unpacked images, which `unpacked_image` fills.
#pragma once

#include <set>
#include <string>

#include "cloche/error.h"

namespace cloche::image {

/// Removes all but those whose hashes are in `kept`.
Expected<void> remove_unpacked_images(const std::string& state_dir,
                                      const std::set<std::string>& kept);

}  // namespace cloche::image
