// The host's programs that the vm tier uses.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/process.h"

namespace cloche::vm {

/// The real path of the program that `variable` names, or else of `name` on PATH. The error names
/// `package`, the Debian package that has it.
Expected<std::string> need_program(std::string_view name, std::string_view package,
                                   const char* variable = "");

/// Runs a program to its end, with the user's environment, and returns what it printed. It has
/// `file`, unless that is -1, as its descriptor 3.
Expected<std::string> run_program(std::vector<std::string> arguments,
                                  const std::string& directory = {}, int file = -1);

}  // namespace cloche::vm
