// A history for a person at a terminal.
#pragma once

#include <string>

#include "cloche/value.h"

namespace cloche::cli {

/// A heading, and the entry's content indented below it. It is not yet `printable`.
std::string describe_entry(const Value& entry);

}  // namespace cloche::cli
