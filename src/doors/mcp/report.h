// The results of tool calls, kept short because every byte of them costs the model.
#pragma once

#include <string>
#include <string_view>

#include "cloche/result.h"

namespace cloche::mcp {

Value::Map text_result(std::string_view text, bool is_error);

/// Text and images for the model, and the result object with its `session` as structured content.
/// `advice` ends the text. No part is much longer than `limit` bytes, but for images.
Value::Map report(Result result, std::string_view handle, std::string_view advice,
                  std::size_t limit);

/// "tool(name=value, ...)". Each long value is cut by itself, so that none can hide another.
std::string describe_call(const Pending& call);

}  // namespace cloche::mcp
