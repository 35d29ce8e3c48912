// How a subcommand describes itself. Only main.cc includes the argument parser's library.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cloche/error.h"

namespace cloche::cli {

struct Flag {
  /// Such as "-l,--language". A name with no dash is a positional argument.
  std::string names;
  /// What the help calls the value, such as "SIZE". Empty for a switch.
  std::string value_name;
  std::string help;
  /// A switch, a single value, or a flag that may be repeated.
  std::variant<bool*, std::optional<std::string>*, std::vector<std::string>*> target;
};

struct Subcommand {
  std::string name;
  std::string summary;
  /// Shown at the end of the help: examples, and what the flags do not say.
  std::string footer = {};
  /// Their targets belong to `run`'s closure.
  std::vector<Flag> flags = {};
  /// Gets the arguments after `--`; if it is null, they are an error.
  std::vector<std::string>* trailing = nullptr;
  /// Returns the exit status. An error is printed as one line, and the status is then 125.
  std::function<Expected<int>()> run = {};
  std::vector<Subcommand> subcommands = {};
};

}  // namespace cloche::cli
