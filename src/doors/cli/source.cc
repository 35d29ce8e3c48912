#include "doors/cli/source.h"

#include "base/errors.h"
#include "base/fd.h"

namespace cloche::cli {

Expected<std::string> read_source(const std::string& path, std::uint64_t limit) {
  const std::string name = path == "-" ? "standard input" : quote(path);
  std::string source =
      CLOCHE_TAKE(path == "-" ? read_all(STDIN_FILENO, limit, name) : read_file(path, limit));
  if (source.starts_with("\xFF\xFE") || source.starts_with("\xFE\xFF")) {
    return fail(name, " is saved as UTF-16; save it as UTF-8");
  }
  if (source.find('\0') != std::string::npos) {
    return fail(name, " is a binary file, not source code: it holds a NUL byte");
  }
  return source;
}

std::optional<Language> language_of_file(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  const std::string ending = dot == std::string_view::npos ? "" : lowercase(path.substr(dot + 1));
  if (ending == "mjs" || ending == "cjs" || ending == "mts" || ending == "cts") {
    return *parse_language(ending.substr(1));
  }
  const auto language = parse_language(ending);
  return language ? std::optional(*language) : std::nullopt;
}

}  // namespace cloche::cli
