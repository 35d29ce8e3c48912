// The `bigint` tag holds hexadecimal digits; JSON and people want decimal ones.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cloche {

/// Digits in base `from`, after an optional '-', as digits in base `to`. Nothing if they are not
/// such digits, or if there are more than 4,300 in decimal: the time this takes is quadratic, and
/// that is where Python's own readers stop.
std::optional<std::string> convert_digits(std::string_view digits, unsigned from, unsigned to);

}  // namespace cloche
