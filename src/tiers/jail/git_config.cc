#include "tiers/jail/git_config.h"

#include <utility>

#include "base/text.h"

namespace cloche {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\r";

std::string_view take(std::string_view& text, std::size_t length) {
  const std::string_view taken = text.substr(0, length);
  text.remove_prefix(taken.size());
  return taken;
}

/// A setting may follow on the same line, and a quoted subsection may hold a bracket.
void skip_section_header(std::string_view& text) {
  for (bool quoted = false; !text.empty() && text.front() != '\n';) {
    const char c = take(text, 1).front();
    if (c == ']' && !quoted) {
      return;
    }
    quoted = quoted != (c == '"');
    take(text, c == '\\' ? 1 : 0);
  }
}

/// What the backslash just before `text` stands for. Before a line break, it joins two lines.
std::string_view take_escape(std::string_view& text) {
  const std::string_view escaped = take(text, text.starts_with("\r\n") ? 2 : 1);
  for (const auto& [letter, meaning] : {std::pair("n", "\n"), {"t", "\t"}, {"b", "\b"}}) {
    if (escaped == letter) {
      return meaning;
    }
  }
  return escaped.ends_with('\n') ? "" : escaped;
}

std::string take_value(std::string_view& text) {
  std::string value;
  // Outside quotes, blanks count only between other characters.
  std::size_t kept = 0;
  for (bool quoted = false; !text.empty() && text.front() != '\n';) {
    const char c = take(text, 1).front();
    if (!quoted && (c == '#' || c == ';')) {
      take(text, text.find('\n'));
    } else if (!quoted && kBlanks.find(c) != std::string_view::npos) {
      value.append(value.empty() ? 0 : 1, c);
    } else {
      quoted = quoted != (c == '"');
      if (c != '"') {
        value += c == '\\' ? take_escape(text) : std::string_view(&c, 1);
      }
      kept = value.size();
    }
  }
  value.resize(kept);
  return value;
}

}  // namespace

std::vector<std::string> git_config_values(std::string_view text, std::string_view key) {
  std::vector<std::string> values;
  take(text, text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  while (!text.empty()) {
    take(text, text.find_first_not_of(" \t\r\n"));
    if (text.starts_with('[')) {
      skip_section_header(text);
      continue;
    }
    const std::string name = lowercase(take(text, text.find_first_of(" \t\r\n=#;")));
    take(text, text.find_first_not_of(kBlanks));
    if (!text.starts_with('=')) {
      take(text, text.find('\n'));
      continue;
    }
    take(text, 1);
    if (std::string value = take_value(text); name == key) {
      values.push_back(std::move(value));
    }
  }
  return values;
}

}  // namespace cloche
