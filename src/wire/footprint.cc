// The sizes are those of libstdc++, glibc and CPython on 64 bits. bench/values.py checks the sum.
#include "wire/footprint.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>
#include <utility>

#include "base/text.h"
#include "cloche/value.h"
#include "wire/bytes.h"
#include "wire/protocol.h"

namespace cloche {
namespace {

/// A place in a list or map, and Python's pointer.
constexpr std::uint64_t kSlot = sizeof(Value) + 8;
constexpr std::uint64_t kNumber = 32;
constexpr std::uint64_t kList = 96;
constexpr std::uint64_t kMap = 208;
constexpr std::uint64_t kTagged = 112;
/// Such as a `Decimal`, or a set with its first table.
constexpr std::uint64_t kTaggedObject = 112;
constexpr std::uint64_t kSet = 224;
constexpr std::uint64_t kSetMember = 144;
constexpr std::uint64_t kTupleItem = 8;
constexpr std::uint64_t kSplitText = 72;

/// A large dict's old table, and the list of its keys, count as well while it is built.
std::uint64_t table_of(std::uint64_t entries) { return entries * (entries > 4096 ? 104 : 36); }

std::uint64_t integer_size(std::int64_t number) {
  constexpr std::int64_t kTwoLimbs = std::int64_t{1} << 60;
  return number >= kTwoLimbs || number <= -kTwoLimbs ? kNumber + 16 : kNumber;
}

/// A short string lies within its `Value`.
std::uint64_t heap_size(std::string_view content) {
  return content.size() < 16 ? 0 : content.size() + 24;
}

struct Letters {
  std::uint64_t continuations = 0;
  /// How many bytes JSON's escapes add.
  std::uint64_t escapes = 0;
  std::uint8_t highest = 0;

  void add(std::string_view bytes) {
    for (const char letter : bytes) {
      const auto byte = static_cast<std::uint8_t>(letter);
      continuations += static_cast<unsigned>((byte & 0xC0U) == 0x80);
      escapes += (byte < 0x20 && byte != '\n') || byte == 0x7F ? 5 : 0;
      escapes += static_cast<unsigned>(byte == '"' || byte == '\\' || byte == '\n');
      highest = std::max(highest, byte);
    }
  }

  using Lanes = std::uint8_t __attribute__((vector_size(16)));
  /// No lane's sum overflows in a block.
  static constexpr std::size_t kBlock = 48 * sizeof(Lanes);
  /// The same for `kBlock` bytes, sixteen at a time. A comparison gives 255 where it holds.
  void add_block(std::string_view block) {
    Lanes continuing{};
    Lanes escaping{};
    Lanes high{};
    for (std::size_t at = 0; at < kBlock; at += sizeof(Lanes)) {
      Lanes bytes;
      std::memcpy(&bytes, std::to_address(block.begin() + at), sizeof bytes);
      continuing += std::bit_cast<Lanes>((bytes & 0xC0) == 0x80) & 1;
      escaping += std::bit_cast<Lanes>(((bytes < 0x20) & (bytes != '\n')) | (bytes == 0x7F)) & 5;
      escaping += std::bit_cast<Lanes>((bytes == '"') | (bytes == '\\') | (bytes == '\n')) & 1;
      high = bytes > high ? bytes : high;
    }
    for (std::size_t lane = 0; lane < sizeof(Lanes); ++lane) {
      continuations += continuing[lane];
      escapes += escaping[lane];
      highest = std::max<std::uint8_t>(highest, high[lane]);
    }
  }
};

std::uint64_t text_size(std::string_view text) {
  Letters letters;
  std::string_view rest = text;
  for (; rest.size() >= Letters::kBlock; rest.remove_prefix(Letters::kBlock)) {
    letters.add_block(rest);
  }
  letters.add(rest);
  // Python gives every character the width of the widest, and copies the text to widen it.
  const std::uint64_t width = letters.highest >= 0xF0 ? 4 + 2 : 2 + 1;
  const std::uint64_t in_python = letters.highest < 0x80
                                      ? (text.size() + 64) / 16 * 16
                                      : 96 + ((text.size() - letters.continuations) * width);
  // Text with a lone surrogate is base64 in JSON-RPC.
  const std::uint64_t in_json = std::max<std::uint64_t>(
      text.size() + letters.escapes, letters.highest >= 0xED ? text.size() / 3 * 4 : 0);
  return heap_size(text) + std::max(in_python, in_json);
}

/// Many texts with a NUL between them, each of which becomes an object in a list and in a column.
std::uint64_t texts_size(std::string_view joined) {
  return (2 * text_size(joined)) + (std::ranges::count(joined, '\0') * kSplitText);
}

/// Takes one value off `reader`, with no recursion.
std::uint64_t weigh(ByteReader& reader) {
  std::uint64_t total = kSlot;
  std::string_view tag;
  // Each value that has been announced takes a byte or more, which also keeps the sum in range.
  for (std::uint64_t left = 1; left > 0 && left <= reader.rest().size(); --left) {
    const std::string_view under = std::exchange(tag, {});
    const std::uint8_t kind = reader.read<std::uint8_t>().value_or(CLOCHE_VALUE_NULL);
    if (kind == CLOCHE_VALUE_INT || kind == CLOCHE_VALUE_FLOAT) {
      const std::int64_t bits = reader.read<std::int64_t>().value_or(0);
      total += kind == CLOCHE_VALUE_INT ? integer_size(bits) : kNumber;
    } else if (kind == CLOCHE_VALUE_TEXT) {
      const std::string_view text = reader.take_sized().value_or("");
      total += under == "texts" ? texts_size(text) : text_size(text);
    } else if (kind == CLOCHE_VALUE_BYTES) {
      // A `bytearray` is made from a copy.
      const std::string_view bytes = reader.take_sized().value_or("");
      total += heap_size(bytes) + 48 + (2 * bytes.size());
    } else if (kind == CLOCHE_VALUE_LIST) {
      const std::uint64_t count = reader.read<std::uint32_t>().value_or(0);
      const std::uint64_t extra = under == "tuple" ? kTupleItem : 0;
      total += kList + (count * (kSlot + extra));
      total += under == "set" || under == "frozenset" ? kSet + (count * kSetMember) : 0;
      left += count;
    } else if (kind == CLOCHE_VALUE_MAP) {
      const std::uint64_t count = reader.read<std::uint32_t>().value_or(0);
      total += kMap + (2 * count * kSlot) + table_of(count);
      left += 2 * count;
    } else if (kind == CLOCHE_VALUE_TAGGED) {
      tag = reader.take_sized().value_or("");
      total += kTagged + (tag == "tuple" ? 0 : kTaggedObject + text_size(tag));
      ++left;
    }
  }
  return total;
}

}  // namespace

std::uint64_t footprint_of(std::string_view encoded) {
  ByteReader reader(encoded);
  return weigh(reader);
}

std::optional<std::string> with_entry_replaced(std::string_view map, std::string_view key,
                                               std::string_view replacement) {
  ByteReader reader(map);
  if (reader.read<std::uint8_t>() != CLOCHE_VALUE_MAP) {
    return std::nullopt;
  }
  const std::string wanted = cat(static_cast<char>(CLOCHE_VALUE_TEXT),
                                 bytes_of(static_cast<std::uint32_t>(key.size())), key);
  for (std::uint32_t left = reader.read<std::uint32_t>().value_or(0);
       left > 0 && !reader.rest().empty(); --left) {
    const bool found = reader.rest().starts_with(wanted);
    weigh(reader);
    const std::string_view before = map.substr(0, map.size() - reader.rest().size());
    weigh(reader);
    if (found) {
      return cat(before, replacement, reader.rest());
    }
  }
  return std::nullopt;
}

}  // namespace cloche
