// Making and removing images. Each shows its progress on standard error.
#pragma once

#include <string>

#include "images/catalog.h"
#include "images/debian_root.h"
#include "images/image_reference.h"

namespace cloche::image {

/// When an image of that name is built although there is one.
enum class Rebuild : std::uint8_t { kNever, kIfDifferent, kAlways };

Expected<Record> build_from_debian(const Catalog& catalog, const std::string& name,
                                   const DebianRecipe& recipe, Rebuild rebuild);

/// `limit` bounds the bytes of its layers, once they are decompressed.
Expected<Record> build_from_archive(const Catalog& catalog, const std::string& name, Fd archive,
                                    std::uint64_t limit);
Expected<Record> build_from_registry(const Catalog& catalog, const std::string& name,
                                     const Reference& reference, std::uint64_t limit);

/// Also removes every unpacked folder that no image has and no session uses.
Expected<void> remove_image(const std::string& state_dir, const std::string& name);

}  // namespace cloche::image
