#pragma once

#include <chrono>
#include <csignal>

#include "doors/cli/command.h"

namespace cloche::cli {

/// The exit status after Ctrl-C, as a shell reports it.
inline constexpr int kExitInterrupted = 128 + SIGINT;
/// How long a server on a pipe may go on answering once its input has ended.
inline constexpr std::chrono::seconds kTimeAfterInput{2};

Subcommand mcp_command();
/// `cloche mcp login` and `cloche mcp logout`.
std::vector<Subcommand> mcp_login_commands();
Subcommand serve_command();
Subcommand keys_command();
Subcommand rpc_command();
Subcommand run_command();
Subcommand repl_command();
Subcommand exec_command();
Subcommand doctor_command();
Subcommand sessions_command();
/// `cloche sessions prune`. `state_dir` is the flag that all of `cloche sessions` share, whose
/// target is an optional text.
Subcommand prune_command(const Flag& state_dir);
Subcommand image_command();

}  // namespace cloche::cli
