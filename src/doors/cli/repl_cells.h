// Where one cell ends, when code arrives line by line. This only reads brackets, quotes and the
// like: whether the code is right is for the guest to say.
#pragma once

#include <string_view>

#include "cloche/options.h"

namespace cloche::cli {

/// Whether more lines must follow `code`, which ends with a line break.
bool is_unfinished(std::string_view code, Language language);

/// Whether `next`, text that has already arrived, goes on with the cell before it: the rest of a
/// pasted function after a blank line, say, or an `else`.
bool continues_cell(std::string_view next, Language language);

}  // namespace cloche::cli
