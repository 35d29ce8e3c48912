#pragma once

#include "doors/cli/command.h"

namespace cloche::cli {

Subcommand mcp_command();
Subcommand serve_command();
Subcommand rpc_command();
Subcommand run_command();
Subcommand repl_command();
Subcommand exec_command();
Subcommand doctor_command();
Subcommand sessions_command();
Subcommand image_command();

}  // namespace cloche::cli
