#include "commands.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.h"
#include "wire/bytes.h"

namespace cloche::agent {
namespace {

struct Terminal {
  Fd master;
  Fd slave;
};

Expected<void> set_size(int terminal, const Value& size) {
  const winsize window{static_cast<unsigned short>(size["rows"].integer(24)),
                       static_cast<unsigned short>(size["columns"].integer(80)), 0, 0};
  if (::ioctl(terminal, TIOCSWINSZ, &window) != 0) {
    return errno_error("cannot set the terminal's size");
  }
  return {};
}

Expected<Terminal> open_terminal(const Value& size) {
  Fd master = CLOCHE_TAKE(open_file("/dev/ptmx", O_RDWR | O_NOCTTY));
  const char* name = ::unlockpt(master.get()) == 0 ? ::ptsname(master.get()) : nullptr;
  if (name == nullptr) {
    return errno_error("cannot make a terminal");
  }
  CLOCHE_TRY(set_size(master.get(), size));
  Fd slave = CLOCHE_TAKE(open_file(name, O_RDWR | O_NOCTTY));
  return Terminal{std::move(master), std::move(slave)};
}

std::uint32_t stream_id(const Value& value) { return static_cast<std::uint32_t>(value.integer()); }

}  // namespace

std::optional<Expected<Value>> Commands::answer(std::string_view operation, const Value& argument) {
  if (operation == "spawn") {
    return spawn(argument);
  }
  if (operation == "signal") {
    return signal(argument);
  }
  if (operation == "resize") {
    return resize(argument);
  }
  return std::nullopt;
}

Expected<Value> Commands::spawn(const Value& argument) {
  Child child{texts_of(argument["arguments"]), environment_,
              std::string(argument["directory"].text())};
  update(child.environment, argument["env"]);
  Terminal terminal;
  if (!argument["terminal"].is_null()) {
    terminal = CLOCHE_TAKE(open_terminal(argument["terminal"]));
    child.terminal = terminal.slave.get();
  }

  const Fd null = CLOCHE_TAKE(open_file("/dev/null", O_RDWR));
  constexpr std::array kNames{"stdin", "stdout", "stderr"};
  std::array<Pipe, 3> pipes;
  for (int number = 0; number < 3; ++number) {
    const Value& wanted = argument[kNames[number]];
    if (wanted.text() == "inherit") {
      child.descriptors[number] = number;
    } else if (wanted.integer() > 0) {
      Pipe& pipe = pipes[number] = CLOCHE_TAKE(make_pipe());
      child.descriptors[number] = (number == 0 ? pipe.read : pipe.write).get();
    } else {
      child.descriptors[number] = terminal.slave ? terminal.slave.get() : null.get();
    }
  }
  const pid_t pid = CLOCHE_TAKE(start(child));

  for (int number = 0; number < 3; ++number) {
    if (Fd ours = std::move(number == 0 ? pipes[number].write : pipes[number].read)) {
      set_nonblocking(ours.get());
      const std::uint32_t id = stream_id(argument[kNames[number]]);
      number == 0 ? streams_.add(id, Fd(), std::move(ours))
                  : streams_.add(id, std::move(ours), Fd());
    }
  }
  if (terminal.master) {
    streams_.add(stream_id(argument["terminal"]["stream"]),
                 Fd(::fcntl(terminal.master.get(), F_DUPFD_CLOEXEC, 0)));
  }
  running_[pid] = {std::move(terminal.master), argument["last"].flag()};
  return pid;
}

Expected<Value> Commands::signal(const Value& argument) {
  const auto pid = static_cast<pid_t>(argument["pid"].integer());
  if (!running_.contains(pid)) {
    return system_error(ESRCH, cat("command ", pid));
  }
  if (::killpg(pid, static_cast<int>(argument["signal"].integer())) != 0) {
    return errno_error("cannot signal command ", pid);
  }
  return Value();
}

Expected<Value> Commands::resize(const Value& argument) {
  const auto found = running_.find(static_cast<pid_t>(argument["pid"].integer()));
  if (found == running_.end()) {
    return system_error(ESRCH, cat("command ", argument["pid"].integer()));
  }
  CLOCHE_TRY(set_size(found->second.terminal.get(), argument));
  return Value();
}

void Commands::reaped(pid_t pid, int wait_status) {
  const auto command = running_.extract(pid);
  if (!command) {
    return;
  }
  if (command.mapped().last && signal_all_others(SIGKILL)) {
    while (::waitpid(-1, nullptr, __WALL) > 0) {
    }
  }
  host_.queue(CLOCHE_FRAME_EXITED, static_cast<std::uint32_t>(pid), bytes_of(wait_status));
}

}  // namespace cloche::agent
