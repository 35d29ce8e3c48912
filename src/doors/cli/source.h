#pragma once

#include <optional>
#include <string>

#include "cloche/options.h"

namespace cloche::cli {

/// Reads the program at `path`, or on standard input for "-". One that is not text is an error.
Expected<std::string> read_source(const std::string& path, std::uint64_t limit);

/// The language that the file's ending names, if it names one.
std::optional<Language> language_of_file(std::string_view path);

}  // namespace cloche::cli
