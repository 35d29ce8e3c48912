#pragma once

#include "doors/cli/command.h"

namespace cloche::cli {

Subcommand run_command();
Subcommand sessions_command();

}  // namespace cloche::cli
