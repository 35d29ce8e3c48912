// The fields' numbers are those of trace.proto, resource.proto and common.proto in
// opentelemetry-proto.
#include "service/traces/span.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "base/text.h"
#include "cloche/session.h"

namespace cloche::service::traces {
namespace {

constexpr std::size_t kLongestState = 512;
constexpr std::size_t kLongestText = 256;
constexpr std::uint64_t kStatusError = 2;

bool is_id(std::string_view text, std::size_t digits) {
  return is_hex(text, digits) && text.find_first_not_of('0') != std::string_view::npos;
}

std::string bytes_of(std::string_view hex) {
  std::string bytes;
  for (; hex.size() >= 2; hex.remove_prefix(2)) {
    std::uint8_t byte = 0;
    std::from_chars(hex.begin(), hex.begin() + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string varint(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) {
    bytes += static_cast<char>(number | 0x80);
  }
  return bytes + static_cast<char>(number);
}

std::string number_field(std::uint64_t field, std::uint64_t number) {
  return varint(field << 3) + varint(number);
}

std::string fixed_field(std::uint64_t field, std::uint64_t number) {
  std::string bytes = big_endian(number, sizeof number);
  std::ranges::reverse(bytes);
  return varint(field << 3 | 1) + bytes;
}

std::string bytes_field(std::uint64_t field, std::string_view bytes) {
  return cat(varint(field << 3 | 2), varint(bytes.size()), bytes);
}

/// A decoder refuses the whole batch for one string that is not UTF-8.
std::string text_field(std::uint64_t field, std::string_view text) {
  return bytes_field(field, to_valid_utf8(text.substr(0, kLongestText)));
}

std::string time_field(std::uint64_t field, Span::Time time) {
  return fixed_field(field, time.time_since_epoch() / std::chrono::nanoseconds(1));
}

std::string attribute_fields(std::uint64_t field, const Value::Map& attributes) {
  std::string fields;
  for (const auto& [key, value] : attributes) {
    std::string any;
    if (const auto* whole = value.get<std::int64_t>()) {
      any = number_field(3, *whole);
    } else if (const auto* real = value.get<double>()) {
      any = fixed_field(4, std::bit_cast<std::uint64_t>(*real));
    } else {
      any = text_field(1, value.text());
    }
    fields += bytes_field(field, text_field(1, key.text()) + bytes_field(2, any));
  }
  return fields;
}

}  // namespace

std::optional<Context> Context::parse(std::string_view parent, std::string_view state) {
  constexpr std::size_t kLength = 55;
  const std::vector<std::string_view> parts = split(parent.substr(0, kLength), '-');
  if (parts.size() != 4 || !is_hex(parts[0], 2) || parts[0] == "ff" || !is_id(parts[1], 32) ||
      !is_id(parts[2], 16) || !is_hex(parts[3], 2)) {
    return std::nullopt;
  }
  // Only a later version may have further fields.
  if (parent.size() > kLength && (parts[0] == "00" || parent[kLength] != '-')) {
    return std::nullopt;
  }
  const bool keeps_state =
      state.size() <= kLongestState &&
      std::ranges::all_of(state, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return Context{cat(parts[1]), cat(parts[2]), (bytes_of(parts[3])[0] & 1) != 0,
                 keeps_state ? cat(state) : ""};
}

std::string Context::text() const {
  return cat("00-", trace_id, '-', span_id, is_sampled ? "-01" : "-00");
}

std::string encode(const Span& span) {
  std::string message =
      cat(bytes_field(1, bytes_of(span.context.trace_id)),
          bytes_field(2, bytes_of(span.context.span_id)), bytes_field(3, span.context.state),
          bytes_field(4, bytes_of(span.parent_id)), text_field(5, span.name),
          number_field(6, static_cast<std::uint64_t>(span.kind)), time_field(7, span.began),
          time_field(8, std::max(span.began, span.ended)), attribute_fields(9, span.attributes));
  if (!span.error.empty()) {
    message += attribute_fields(9, {{"error.type", span.error}});
    message += bytes_field(15, number_field(3, kStatusError));
  }
  return message;
}

std::string encode_export(const Value::Map& resource, std::span<const std::string> spans) {
  std::string scoped = bytes_field(1, text_field(1, "cloche") + text_field(2, version()));
  for (const std::string& span : spans) {
    scoped += bytes_field(2, span);
  }
  return bytes_field(1, bytes_field(1, attribute_fields(1, resource)) + bytes_field(2, scoped));
}

}  // namespace cloche::service::traces
