#include "broker/http/message.h"

#include <openssl/evp.h>

#include <algorithm>

#include "base/text.h"

namespace cloche {
namespace {

bool is_alphanumeric_or(char c, std::string_view others) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         others.find(c) != std::string::npos;
}

/// Runs one of OpenSSL's two base64 functions, whose output is at most twice its input and a bit.
std::optional<std::string> convert(int (*function)(unsigned char*, const unsigned char*, int),
                                   std::string_view input) {
  std::string output((2 * input.size()) + 8, '\0');
  const int size = function(reinterpret_cast<unsigned char*>(output.data()),
                            reinterpret_cast<const unsigned char*>(input.data()),
                            static_cast<int>(input.size()));
  return size < 0 ? std::nullopt : std::optional(output.substr(0, size));
}

}  // namespace

const Header* find_header(const Headers& headers, std::string_view name) {
  const auto found = std::ranges::find_if(
      headers, [&](const Header& header) { return lowercase(header.name) == name; });
  return found != headers.end() ? &*found : nullptr;
}

void remove_headers(Headers& headers, std::initializer_list<std::string_view> names) {
  std::erase_if(headers, [&](const Header& header) {
    return std::ranges::find(names, lowercase(header.name)) != names.end();
  });
}

bool is_token(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](char c) { return is_alphanumeric_or(c, "!#$%&'*+-.^_`|~"); });
}

bool is_header_value(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return c == '\r' || c == '\n' || c == '\0'; });
}

std::string percent_encode(std::string_view text, std::string_view kept) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  std::string encoded;
  for (const char c : text) {
    if (is_alphanumeric_or(c, "-._~") || kept.find(c) != std::string::npos) {
      encoded += c;
    } else {
      encoded += {'%', kDigits[(c >> 4) & 0xf], kDigits[c & 0xf]};
    }
  }
  return encoded;
}

std::string base64_encode(std::string_view bytes) { return *convert(EVP_EncodeBlock, bytes); }

std::optional<std::string> base64_decode(std::string_view text) {
  std::optional<std::string> bytes = convert(EVP_DecodeBlock, text);
  // OpenSSL decodes padding as zeros.
  const std::size_t padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  if (bytes && bytes->size() >= padding) {
    bytes->resize(bytes->size() - padding);
  }
  return bytes;
}

}  // namespace cloche
