// Runs the host's own package clients, as its user would.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cloche/error.h"

namespace cloche {

struct ProgramOutput {
  /// -1 if a signal ended it.
  int exit_code = 0;
  std::string output;
  std::string errors;
};

/// Runs a program on PATH to its end, with this process's environment, and `text` as its input.
Expected<ProgramOutput> run_host_program(const std::vector<std::string>& arguments,
                                         std::string_view text = {});

/// Runs the pip of the first `python3` on PATH that has one. It reads the user's settings, takes
/// the guest's Python for its own when it reads requirements, and cannot start a build. `wrapper`
/// is a folder of Cloche's own, whose `__main__.py` then gets the arguments and calls that pip.
Expected<ProgramOutput> run_pip(const std::vector<std::string>& arguments,
                                const std::string& wrapper = {});

/// What pip writes among its errors when it wanted to build from source.
inline constexpr std::string_view kPipBuildRefused = "cloche: nothing is built from source";

}  // namespace cloche
