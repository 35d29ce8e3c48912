#include "http/framing.h"

#include <array>
#include <charconv>

#include "base/text.h"

namespace cloche::http {

std::string head_of(std::string_view first_line, const Headers& headers) {
  std::string head = cat(first_line, "\r\n");
  for (const auto& [name, value] : headers) {
    if (is_token(name) && is_header_value(value)) {
      head += cat(name, ": ", value, "\r\n");
    }
  }
  return head + "\r\n";
}

void remove_framing(Headers& headers) {
  remove_headers(headers, {"connection", "keep-alive", "proxy-connection", "te", "trailer",
                           "transfer-encoding", "content-length", "expect"});
}

std::string as_chunk(std::string_view data) {
  std::array<char, 16> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), data.size(), 16).ptr;
  return cat(std::string_view(digits.data(), end), "\r\n", data, "\r\n");
}

}  // namespace cloche::http
