// A checkpoint is a series of patches to the image: each a 4-byte address, a 4-byte length, and
// that many bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "wire/bytes.h"

namespace cloche::wasm {

/// No patch is longer, so that a series can be cut into frames between patches.
constexpr std::size_t kLongestPatch = 4096;

struct Patch {
  std::uint32_t address;
  std::string_view bytes;
};

inline void append_patch(std::string& out, const Patch& patch) {
  out += bytes_of(patch.address);
  out += bytes_of(static_cast<std::uint32_t>(patch.bytes.size()));
  out += patch.bytes;
}

/// Nothing if the next patch is cut short or too long.
inline std::optional<Patch> read_patch(ByteReader& reader) {
  const auto address = reader.read<std::uint32_t>();
  const auto bytes = address ? reader.take_sized() : std::nullopt;
  if (!bytes || bytes->size() > kLongestPatch) {
    return std::nullopt;
  }
  return Patch{*address, *bytes};
}

}  // namespace cloche::wasm
