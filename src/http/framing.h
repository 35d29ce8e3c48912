// The parts of an HTTP/1.1 message, as they are sent.
#pragma once

#include <string>
#include <string_view>

#include "http/message.h"

namespace cloche::http {

/// With the blank line that ends it. A header that HTTP does not allow is left out.
std::string head_of(std::string_view first_line, const Headers& headers);

/// Those that concern one connection, and the length, which each sender states for itself.
void remove_framing(Headers& headers);

/// Empty data ends the body.
std::string as_chunk(std::string_view data);

}  // namespace cloche::http
