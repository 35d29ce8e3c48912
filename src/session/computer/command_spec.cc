#include "session/computer/command_spec.h"

#include <algorithm>

#include "base/environment.h"
#include "base/errors.h"
#include "base/value_texts.h"

namespace cloche::computer {
namespace {

bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

}  // namespace

Expected<void> check_variables(const std::map<std::string, std::string>& variables) {
  for (const auto& [name, value] : variables) {
    if (name.empty() || name.find('=') != std::string::npos || has_nul(name) || has_nul(value)) {
      return Error{cat("the environment variable ", quote(name),
                       " is not valid: it must have no NUL, and a name with no '='"),
                   EINVAL};
    }
  }
  return {};
}

Expected<void> check_spec(const CommandSpec& spec) {
  if (std::ranges::any_of(spec.arguments, has_nul)) {
    return Error{"a command cannot have a NUL in its arguments", EINVAL};
  }
  return check_variables(spec.env);
}

std::string line_of(const CommandSpec& spec) {
  if (!spec.arguments.empty() && spec.arguments == in_shell(spec.arguments.back())) {
    return spec.arguments.back();
  }
  std::vector<std::string> words;
  words.reserve(spec.arguments.size());
  for (const std::string& word : spec.arguments) {
    words.push_back(
        is_made_of(word, "_-+.,/:@%") ? word : cat('\'', replace_all(word, "'", "'\\''"), '\''));
  }
  return join(words, " ");
}

Value::Map fields_of(TerminalSize size) { return {{"rows", size.rows}, {"columns", size.columns}}; }

Value::Map note_of(const CommandSpec& spec) {
  Value::List arguments(spec.arguments.size());
  std::ranges::transform(spec.arguments, arguments.begin(), path_value);
  return {{"arguments", std::move(arguments)},
          {"env", to_value(spec.env)},
          {"directory", spec.directory},
          {"takes_input", spec.takes_input},
          {"size", spec.terminal ? fields_of(*spec.terminal) : Value()},
          {"tag", spec.tag}};
}

CommandSpec spec_from(const Value& note) {
  CommandSpec spec{.arguments = {},
                   .directory = to_valid_utf8(note["directory"].text()),
                   .takes_input = note["takes_input"].flag(),
                   .tag = to_valid_utf8(note["tag"].text())};
  for (const Value& argument : note["arguments"].items()) {
    spec.arguments.push_back(to_valid_utf8(text_of(argument)));
  }
  for (const auto& [name, value] : note["env"].entries()) {
    spec.env[to_valid_utf8(name.text())] = to_valid_utf8(value.text());
  }
  if (const Value& size = note["size"]; !size.is_null()) {
    spec.terminal = {static_cast<std::uint16_t>(size["rows"].integer()),
                     static_cast<std::uint16_t>(size["columns"].integer())};
  }
  return spec;
}

}  // namespace cloche::computer
