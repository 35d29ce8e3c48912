#include "base/text.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace cloche {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

unsigned byte_at(std::string_view text, std::size_t index) {
  return static_cast<unsigned char>(text[index]);
}

bool is_continuation(unsigned byte) { return (byte & 0xC0U) == 0x80; }

std::size_t length_from_lead(unsigned lead) {
  if (lead < 0x80) {
    return 1;
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return 0;
  }
  if (lead < 0xE0) {
    return 2;
  }
  return lead < 0xF0 ? 3 : 4;
}

/// The length of the character that `text` starts with, or 0 if it is not valid.
std::size_t character_length(std::string_view text, Surrogates surrogates) {
  const unsigned lead = byte_at(text, 0);
  const std::size_t length = length_from_lead(lead);
  if (length <= 1) {
    return length;
  }
  if (text.size() < length) {
    return 0;
  }
  for (std::size_t i = 1; i < length; ++i) {
    if (!is_continuation(byte_at(text, i))) {
      return 0;
    }
  }
  const unsigned second = byte_at(text, 1);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool too_high = lead == 0xF4 && second > 0x8F;
  const bool surrogate = lead == 0xED && second > 0x9F;
  return overlong || too_high || (surrogate && surrogates == Surrogates::kRefuse) ? 0 : length;
}

/// How many bytes at the start are ASCII, in whole blocks.
std::size_t ascii_blocks(std::string_view text) {
  constexpr std::size_t kBlock = 64;
  std::size_t at = 0;
  for (; text.size() - at >= kBlock; at += kBlock) {
    std::uint8_t bits = 0;
    // A fixed length lets the compiler use vector instructions.
    for (const char byte : std::span<const char, kBlock>(text.data() + at, kBlock)) {
      bits |= static_cast<std::uint8_t>(byte);
    }
    if (bits >= 0x80) {
      break;
    }
  }
  return at;
}

std::size_t valid_prefix(std::string_view text, Surrogates surrogates) {
  std::size_t at = ascii_blocks(text);
  while (at < text.size()) {
    if (std::uint64_t word = 0; text.size() - at >= sizeof word) {
      std::memcpy(&word, text.data() + at, sizeof word);
      if ((word & 0x8080808080808080U) == 0) {
        at += sizeof word;
        continue;
      }
    }
    const std::size_t length = character_length(text.substr(at), surrogates);
    if (length == 0) {
      break;
    }
    at += length;
  }
  return at;
}

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string out;
  while (!text.empty()) {
    const std::size_t length = character_length(text, Surrogates::kRefuse);
    const std::string_view character = text.substr(0, std::max<std::size_t>(length, 1));
    const unsigned lead = byte_at(text, 0);
    const bool c0_control = lead < 0x20 || lead == 0x7F;
    const bool c1_control = length == 2 && lead == 0xC2 && byte_at(text, 1) < 0xA0;
    if (length == 0 || c1_control || (c0_control && kept.find(text[0]) == std::string_view::npos)) {
      for (const char& byte : character) {
        out += cat("\\x", to_hex({&byte, 1}));
      }
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

}  // namespace

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 300;
  const bool cut = text.size() > kLongest;
  if (cut) {
    text = text.substr(0, kLongest);
    text.remove_suffix(incomplete_utf8_suffix(text));
  }
  return cat('\'', escape_controls(text, ""), cut ? "...'" : "'");
}

std::string printable(std::string_view text) { return escape_controls(text, "\n\t"); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  while (!text.empty()) {
    parts.push_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(text.size(), parts.back().size() + 1));
  }
  return parts;
}

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

bool is_made_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           punctuation.find(c) != std::string_view::npos;
  });
}

bool is_word(std::string_view text, std::string_view punctuation) {
  return is_made_of(text.substr(0, 1), "") && is_made_of(text, punctuation);
}

bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

std::string_view trim(std::string_view text, std::string_view blanks) {
  return trim_end(text.substr(std::min(text.find_first_not_of(blanks), text.size())), blanks);
}

std::string_view trim_end(std::string_view text, std::string_view blanks) {
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string start;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != text.npos; done = at + from.size()) {
    start.append(text, done, at - done).append(to);
  }
  return std::move(text.replace(0, done, start));
}

std::string lowercase(std::string_view text) {
  std::string out(text);
  for (char& letter : out) {
    if (letter >= 'A' && letter <= 'Z') {
      letter = static_cast<char>(letter - 'A' + 'a');
    }
  }
  return out;
}

bool is_utf8(std::string_view text, Surrogates surrogates) {
  return valid_prefix(text, surrogates) == text.size();
}

std::string to_valid_utf8(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  for (;;) {
    const std::size_t valid = valid_prefix(text, Surrogates::kRefuse);
    out += text.substr(0, valid);
    if (valid == text.size()) {
      return out;
    }
    out += kReplacementCharacter;
    text.remove_prefix(valid + 1);
  }
}

char32_t take_character(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const int length = std::max(std::countl_one(lead), 1);
  char32_t code = length == 1 ? lead : lead & (0x7FU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    code = code << 6U | (byte & 0x3FU);
  }
  text.remove_prefix(length);
  return code;
}

std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

std::size_t incomplete_utf8_suffix(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back) {
    if (const unsigned byte = byte_at(text, text.size() - back); !is_continuation(byte)) {
      return length_from_lead(byte) > back ? back : 0;
    }
  }
  return 0;
}

std::string describe_size(std::uint64_t bytes) {
  std::string_view unit = "bytes";
  for (const std::string_view larger : {"KiB", "MiB", "GiB"}) {
    if (bytes == 0 || bytes % 1024 != 0) {
      break;
    }
    bytes /= 1024;
    unit = larger;
  }
  return cat(bytes, ' ', unit);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const unsigned char byte : bytes) {
    out += kDigits[byte >> 4U];
    out += kDigits[byte & 0xFU];
  }
  return out;
}

std::string big_endian(std::uint64_t number, std::size_t size) {
  std::string bytes(size, '\0');
  for (; size > 0; number >>= 8U) {
    bytes[--size] = static_cast<char>(number);
  }
  return bytes;
}

std::uint64_t from_big_endian(std::string_view bytes) {
  std::uint64_t number = 0;
  for (const unsigned char byte : bytes) {
    number = number << 8U | byte;
  }
  return number;
}

}  // namespace cloche
