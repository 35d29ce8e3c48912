#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cloche/error.h"
#include "cloche/tool.h"
#include "cloche/value.h"

namespace cloche {

/// An error if `value` nests too deep, has text that is not UTF-8, or is over `max_message`.
Expected<std::string> encode_value(const Value& value, std::uint64_t max_message);
/// The same for the map of `fields` and one more entry, `key: entries`, which is not copied.
Expected<std::string> encode_map(const Value::Map& fields, std::string_view key,
                                 const Value::Map& entries, std::uint64_t max_message);

/// Decodes untrusted bytes that must hold exactly one value. `max_message` bounds how many values
/// are built, and so the memory used; each count is checked before anything is allocated for it.
Expected<Value> decode_value(std::string_view bytes, std::uint64_t max_message);
/// The same, with no second copy of a text or of bytes that are most of the value.
Expected<Value> decode_owned_value(std::string bytes, std::uint64_t max_message);

/// The two forms of an answer: `[true, value]` and `[false, {name, message, hint}]`.
Expected<std::string> encode_success(const Value& value, std::uint64_t max_message);
std::string encode_failure(const Failure& failure);

}  // namespace cloche
