// The JSON library's own writer cannot give big integers or lone surrogates.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/bigint.h"
#include "base/errors.h"
#include "base/json.h"

namespace cloche {
namespace {

constexpr std::string_view kBase64 =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

std::optional<std::string> decimal_digits(const Value::Tagged& tagged) {
  return tagged.tag() == "bigint" ? convert_digits(tagged.content().text(), 16, 10) : std::nullopt;
}

class Writer {
 public:
  std::string take() { return std::move(out_); }
  void write(const Value& value) { std::visit(*this, value.variant()); }

  void operator()(std::monostate /*null*/) { out_ += "null"; }
  void operator()(bool flag) { out_ += flag ? "true" : "false"; }
  void operator()(std::int64_t number) { out_ += std::to_string(number); }
  void operator()(const Value::Bytes& bytes) { out_ += cat('"', to_base64(bytes.data), '"'); }

  void operator()(double number) {
    if (!std::isfinite(number)) {
      out_ += "null";
      return;
    }
    std::array<char, 32> buffer{};
    const std::string_view text(buffer.data(),
                                std::to_chars(buffer.begin(), buffer.end(), number).ptr);
    out_ += text;
    if (text.find_first_of(".e") == std::string_view::npos) {
      out_ += ".0";
    }
  }

  void operator()(const std::string& text) {
    if (!is_utf8(text, Surrogates::kAllow)) {
      (*this)(to_valid_utf8(text));
      return;
    }
    out_ += '"';
    for (std::size_t at = 0; at < text.size(); ++at) {
      const auto byte = [&](std::size_t ahead) -> unsigned {
        return static_cast<unsigned char>(text[at + ahead]);
      };
      if (byte(0) == '"' || byte(0) == '\\') {
        out_ += {'\\', text[at]};
      } else if (byte(0) == '\n') {
        out_ += "\\n";
      } else if (byte(0) < 0x20 || byte(0) == 0x7F) {
        escape(byte(0));
      } else if (byte(0) == 0xED && byte(1) >= 0xA0) {
        escape(0xD000U | (byte(1) & 0x3FU) << 6U | (byte(2) & 0x3FU));
        at += 2;
      } else {
        out_ += text[at];
      }
    }
    out_ += '"';
  }

  void operator()(const Value::List& items) {
    out_ += '[';
    for (const Value& item : items) {
      out_ += &item == items.data() ? "" : ",";
      write(item);
    }
    out_ += ']';
  }

  void operator()(const Value::Map& entries) {
    out_ += '{';
    for (const auto& entry : entries) {
      out_ += &entry == entries.data() ? "" : ",";
      write_key(entry.first);
      out_ += ':';
      write(entry.second);
    }
    out_ += '}';
  }

  void operator()(const Value::Tagged& tagged) {
    const Value::List& parts = tagged.content().items();
    if (const auto digits = decimal_digits(tagged)) {
      out_ += *digits;
    } else if ((tagged.tag() == "datetime" || tagged.tag() == "time") && !parts.empty()) {
      write(parts.front());
    } else if (tagged.tag() == "opaque" && !parts.empty()) {
      write(parts.back());
    } else {
      write(tagged.content());
    }
  }

 private:
  void escape(unsigned unit) {
    out_ += "\\u" + to_hex(std::string{static_cast<char>(unit >> 8U), static_cast<char>(unit)});
  }

  void write_key(const Value& key) {
    // Quoting doubles the backslashes, so keys within keys would grow exponentially.
    if (inside_key_ && key.get<std::string>() == nullptr) {
      out_ += "\"...\"";
      return;
    }
    Writer inner;
    inner.inside_key_ = true;
    inner.write(key);
    if (inner.out_.starts_with('"')) {
      out_ += inner.out_;
    } else {
      (*this)(inner.out_);
    }
  }

  std::string out_;
  bool inside_key_ = false;
};

}  // namespace

bool is_exact_json(const Value& value) {
  if (const auto* number = value.get<double>()) {
    return std::isfinite(*number);
  }
  if (const auto* tagged = value.get<Value::Tagged>()) {
    return decimal_digits(*tagged).has_value();
  }
  return value.get<Value::Bytes>() == nullptr &&
         std::ranges::all_of(value.items(), is_exact_json) &&
         std::ranges::all_of(value.entries(), [](const std::pair<Value, Value>& entry) {
           return entry.first.get<std::string>() != nullptr && is_exact_json(entry.second);
         });
}

std::string write_json(const Value& value) {
  Writer writer;
  writer.write(value);
  return writer.take();
}

std::string to_base64(std::string_view bytes) {
  std::string out((bytes.size() + 2) / 3 * 4, '=');
  char* next = out.data();
  for (std::size_t at = 0; at < bytes.size(); at += 3, next += 4) {
    const std::size_t count = std::min<std::size_t>(3, bytes.size() - at);
    std::uint32_t group = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      group = group << 8U | (i < count ? static_cast<unsigned char>(bytes[at + i]) : 0U);
    }
    for (std::size_t i = 0; i <= count; ++i) {
      next[i] = kBase64[group >> (18 - 6 * i) & 0x3FU];
    }
  }
  return out;
}

Expected<std::string> from_base64(std::string_view text) {
  text = text.substr(0, text.find_last_not_of('=') + 1);
  static constexpr auto kDigits = [] {
    std::array<std::uint8_t, 256> digits{};
    for (std::size_t letter = 0; letter < digits.size(); ++letter) {
      digits[letter] = std::min(kBase64.find(static_cast<char>(letter)), kBase64.size());
    }
    return digits;
  }();
  std::string out(text.size() * 3 / 4, '\0');
  char* next = out.data();
  std::uint32_t group = 0;
  unsigned bits = 0;
  for (const char letter : text) {
    const std::uint32_t digit = kDigits[static_cast<unsigned char>(letter)];
    if (digit == kBase64.size()) {
      return fail("invalid base64: it holds ", quote({&letter, 1}));
    }
    group = group << 6U | digit;
    bits += 6;
    if (bits >= 8) {
      bits -= 8;
      *next++ = static_cast<char>(group >> bits);
    }
  }
  if (bits == 6) {
    return fail("invalid base64: it is cut short");
  }
  return out;
}

}  // namespace cloche
