// What an index or a manifest says of its parts, in an archive or in a registry.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::image {

#if defined(__aarch64__)
inline constexpr std::string_view kArchitecture = "arm64";
#else
inline constexpr std::string_view kArchitecture = "amd64";
#endif
inline constexpr std::string_view kAlgorithm = "sha256:";
inline constexpr std::uint64_t kLargestDocument = 4 << 20;
inline constexpr std::size_t kMostLayers = 256;

/// The 64 digits of a digest.
Expected<std::string> hash_in(std::string_view digest);

/// For an index's `platform`, and for an image's configuration. What is not said suits.
bool suits_this_host(const Value& platform);
/// Such as "linux/arm64/v8".
std::string describe_platform(const Value& platform);

/// False for attestations, signatures and other artifacts, which are stored as images are.
bool is_image(const Value& manifest);

/// The descriptors of `index` that may lead to an image for this host. Variants of the processor
/// come in rising order, so the first runs on the most hosts.
std::vector<Value> entries_for_this_host(const Value& index);

}  // namespace cloche::image
