// JSON, read into and written from `Value`. Only json_reader.cc includes the JSON library.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/error.h"
#include "cloche/value.h"

namespace cloche {

/// `kLenient` also takes comments and trailing commas, as editors save them.
enum class JsonDialect : std::uint8_t { kStrict, kLenient };

constexpr std::size_t kMaxJsonDepth = 256;

/// Skips a BOM. An integer beyond 64 bits becomes a `bigint`. Deeper nesting is an error.
Expected<Value> parse_json(std::string_view text, JsonDialect dialect = JsonDialect::kStrict,
                           std::size_t max_depth = kMaxJsonDepth);

/// Whether JSON holds `value` exactly: no bytes, NaN, infinity, keys other than text, or tags other
/// than `bigint`.
bool is_exact_json(const Value& value);

/// One line of valid UTF-8. What JSON cannot hold becomes the nearest thing that it can: bytes are
/// base64, NaN and infinities are null, keys are text, dates are ISO text, and other tags are
/// dropped.
std::string write_json(const Value& value);

std::string to_base64(std::string_view bytes);
Expected<std::string> from_base64(std::string_view text);

}  // namespace cloche
