// Small files of JSON that say which version of their format they have.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche::service {

inline constexpr std::string_view kRecordEnding = ".json";
inline constexpr std::uint64_t kLargestRecord = 16 << 20;

/// An error if it has another version.
Expected<Value> read_record(const std::string& path, std::int64_t version);
/// What these two change is on the disk when they return. A file that is absent counts as removed.
Expected<void> write_record(const std::string& path, std::string_view text);
Expected<void> remove_record(const std::string& path);

}  // namespace cloche::service
