#include <fcntl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdio>

#include "base/errors.h"
#include "cloche/session.h"
#include "doors/cli/commands.h"

namespace cloche::cli {
namespace {

constexpr int kOwnFault = 125;

void add_flag(CLI::App& app, const Flag& flag) {
  if (bool* const* target = std::get_if<bool*>(&flag.target)) {
    app.add_flag(flag.names, **target, flag.help);
    return;
  }
  // Values are taken as they are typed: the library would otherwise split "[a,b]" into two.
  CLI::Option* option = app.add_option(flag.names, CLI::callback_t(), flag.help);
  option->type_name(flag.value_name);
  if (auto* const* single = std::get_if<std::optional<std::string>*>(&flag.target)) {
    option->each([target = *single](const std::string& value) { *target = value; });
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  } else {
    auto* list = std::get<std::vector<std::string>*>(flag.target);
    option->each([list](const std::string& value) { list->push_back(value); });
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    option->allow_extra_args(!flag.names.starts_with('-'));
  }
}

void add_command(CLI::App& parent, const Subcommand& command, const Subcommand*& chosen) {
  CLI::App& app = *parent.add_subcommand(command.name, command.summary);
  app.footer(command.footer);
  app.preparse_callback([&chosen, &command](std::size_t /*arguments*/) { chosen = &command; });
  for (const Flag& flag : command.flags) {
    add_flag(app, flag);
  }
  for (const Subcommand& inner : command.subcommands) {
    add_command(app, inner, chosen);
  }
  app.require_subcommand(0, 1);
}

/// Otherwise the next file to be opened would stand in for a closed stream, and get its output.
void fill_closed_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0 && ::open("/dev/null", O_RDWR) != stream) {
      ::_exit(kOwnFault);
    }
  }
}

Expected<int> dispatch(std::vector<std::string> arguments) {
#ifdef CLOCHE_EXAMPLE_ONLY
  const std::vector<Subcommand> commands{run_command()};
  if (!arguments.empty() && !arguments[0].starts_with('-') && arguments[0] != "run") {
    return fail("`make run` has built only `cloche run`, for Python; `make build` adds the rest");
  }
#else
  const std::vector<Subcommand> commands{
      run_command(), repl_command(),  exec_command(), sessions_command(), image_command(),
      mcp_command(), serve_command(), keys_command(), rpc_command(),      doctor_command(),
  };
#endif
  CLI::App app("Cloche runs code that AI agents write, in a sandbox.", "cloche");
  app.set_version_flag("--version", cat("cloche ", version()));
  app.footer("Run `cloche COMMAND --help` for a command's options.");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(30);
  const Subcommand* chosen = nullptr;
  // Teaching the parser every command's flags takes a millisecond.
  const auto named =
      std::ranges::find(commands, arguments.empty() ? "" : arguments[0], &Subcommand::name);
  for (const Subcommand& command : commands) {
    if (named == commands.end() || &command == &*named) {
      add_command(app, command, chosen);
    }
  }

  const auto separator = std::ranges::find(arguments, "--");
  const std::vector<std::string> trailing(separator + (separator != arguments.end() ? 1 : 0),
                                          arguments.end());
  arguments.erase(separator, arguments.end());
  std::ranges::reverse(arguments);
  try {
    app.parse(arguments);
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    const std::string message = replace_all(printable(error.what()), "\n", " ");
    const bool own_arguments = dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr &&
                               chosen != nullptr && chosen->trailing != nullptr;
    return fail(message, own_arguments ? "; the program's own arguments go after --" : "",
                " (see --help)");
  }
  if (chosen == nullptr || !chosen->run) {
    std::fputs(app.help().c_str(), stderr);
    return kOwnFault;
  }
  if (chosen->trailing != nullptr) {
    *chosen->trailing = trailing;
  } else if (!trailing.empty()) {
    return fail("`cloche ", chosen->name, "` takes no arguments after --");
  }
  return chosen->run();
}

}  // namespace
}  // namespace cloche::cli

int main(int count, char** arguments) {
  cloche::cli::fill_closed_streams();
  const auto status = cloche::cli::dispatch({arguments + 1, arguments + count});
  if (!status) {
    std::fprintf(stderr, "cloche: %s\n", status.error().message.c_str());
  }
  cloche::release_idle_workers();
  return status ? *status : cloche::cli::kOwnFault;
}
