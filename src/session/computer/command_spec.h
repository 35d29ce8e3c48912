// What a command is to be: its checks, and its form in the agent's protocol.
#pragma once

#include <map>
#include <string>

#include "session/computer/computer.h"

namespace cloche::computer {

/// An error unless each can be an environment variable.
Expected<void> check_variables(const std::map<std::string, std::string>& variables);
Expected<void> check_spec(const CommandSpec& spec);

/// As a person would type it into a shell.
std::string line_of(const CommandSpec& spec);

Value::Map fields_of(TerminalSize size);
/// The agent keeps it, for the host that restores the guest.
Value::Map note_of(const CommandSpec& spec);
/// `note` is untrusted.
CommandSpec spec_from(const Value& note);

}  // namespace cloche::computer
