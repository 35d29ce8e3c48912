#include "session/computer_requests.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "base/crypto.h"
#include "base/errors.h"
#include "wire/tree.h"

namespace cloche {
namespace {

using Work = ComputerRequests::Work;

/// Of each kind. A process that has ended still holds its output.
constexpr std::size_t kMostNumbered = 1024;

Expected<Value> nothing_unless_failed(const Expected<void>& outcome) {
  CLOCHE_TRY(outcome);
  return Value();
}

/// Text, or bytes for what is not UTF-8.
std::string bytes_in(Fields& params, std::string_view key) {
  Value::Bytes field;
  params.required(key, field);
  return std::move(field.data);
}

/// Here 0 is a time too, and means not to wait.
std::optional<Duration> patience_in(Fields& params) {
  std::optional<Duration> timeout;
  params.optional("timeout", timeout);
  return timeout;
}

std::uint64_t number_in(Fields& params, std::string_view key) {
  std::uint64_t number = 0;
  params.required(key, number);
  return number;
}

std::uint16_t port_in(Fields& params) {
  std::uint16_t port = 0;
  params.required("port", port);
  return port;
}

}  // namespace

CommandSpec command_in(Fields& params) {
  CommandSpec spec;
  std::optional<Value::Bytes> line;
  std::vector<Value::Bytes> arguments;
  if (params.has("command")) {
    params.required("command", line);
  } else {
    params.required("arguments", arguments);
  }
  for (Value::Bytes& argument : arguments) {
    spec.arguments.push_back(std::move(argument.data));
  }
  if (line) {
    spec.arguments = in_shell(std::move(line->data));
  }
  params.optional("cwd", spec.directory).optional("env", spec.env);
  return spec;
}

std::span<const ComputerRequests::Method> ComputerRequests::methods() {
  using Self = ComputerRequests;
  static constexpr auto kMethods = std::to_array<Method>({
      {"spawn", &Self::spawn},
      {"process.write", &Self::write_to_process},
      {"process.read", &Self::read_process},
      {"process.output", &Self::process_output},
      {"process.wait", &Self::wait_for_process},
      {"process.kill", &Self::kill_process},
      {"process.resize", &Self::resize_process},
      {"process.release", &Self::release_process},
      {"ports.wait", &Self::wait_for_port},
      {"ports.connect", &Self::connect_to_port},
      {.name = "ports.forward", .prepare = &Self::forward_port, .uses_host = true},
      {.name = "ports.release", .prepare = &Self::end_forward, .uses_host = true},
      {"files.stat", &Self::stat},
      {.name = "files.mkdir", .prepare = &Self::make_folder, .changes_files = true},
      {.name = "files.move", .prepare = &Self::move, .changes_files = true},
      {.name = "files.upload", .prepare = &Self::upload, .uses_host = true, .changes_files = true},
      {.name = "files.download", .prepare = &Self::download, .uses_host = true},
      {"files.open_upload", &Self::open_upload},
      {"files.open_download", &Self::open_download},
      {"stream.read", &Self::read_stream},
      {"stream.write", &Self::write_stream},
      {"stream.release", &Self::close_stream},
      {"not_restored", &Self::not_restored},
  });
  return kMethods;
}

void ComputerRequests::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  processes_.clear();
  forwards_.clear();
  const Table<RequestStream> streams = std::exchange(streams_, {});
  lock.unlock();
  for (const auto& [number, stream] : streams) {
    stream->cut();
  }
}

template <typename Thing>
Expected<std::uint64_t> ComputerRequests::add(Table<Thing>& table, std::shared_ptr<Thing> thing) {
  const std::lock_guard lock(mutex_);
  if (closed_) {
    return fail("the session is closed");
  }
  if (table.size() >= kMostNumbered) {
    return Error{cat("the session has ", kMostNumbered, " of these already; release some"), EAGAIN};
  }
  // A client may still have numbers from before its kept session was opened again, so no two sets
  // of numbers start at the same place. They stay within what JavaScript counts exactly.
  constexpr std::size_t kRandomBytes = 6;
  last_number_ =
      last_number_ != 0 ? last_number_ : std::stoull(random_hex(kRandomBytes), nullptr, 16);
  table.emplace(++last_number_, std::move(thing));
  return last_number_;
}

template <typename Thing>
Expected<std::shared_ptr<Thing>> ComputerRequests::find(Table<Thing>& table, std::uint64_t number,
                                                        bool releases) {
  const std::lock_guard lock(mutex_);
  const auto found = table.find(number);
  if (found == table.end()) {
    return closed_ ? fail("the session is closed")
                   : Error{cat("the session has no number ", number, " of this kind"), EBADF};
  }
  return releases ? std::move(table.extract(found).mapped()) : found->second;
}

template <typename Use>
Work ComputerRequests::on_process(Fields& params, Use use) {
  return [this, number = number_in(params, "process"), use = std::move(use)](
             Session&) -> Expected<Value> { return use(*CLOCHE_TAKE(find(processes_, number))); };
}

Work ComputerRequests::spawn(Fields& params) {
  CommandSpec spec = command_in(params);
  bool terminal = false;
  TerminalSize size;
  params.optional("terminal", terminal)
      .optional("rows", size.rows)
      .optional("columns", size.columns);
  spec.takes_input = true;
  spec.terminal = terminal ? std::optional(size) : std::nullopt;
  return [this, spec](Session& session) -> Expected<Value> {
    const auto process = std::make_shared<GuestProcess>(CLOCHE_TAKE(session.spawn(spec)));
    const Expected<std::uint64_t> number = add(processes_, process);
    if (!number) {
      (void)process->kill();
      return number.error();
    }
    return Value::Map{{"process", *number}, {"pid", process->pid()}};
  };
}

Work ComputerRequests::write_to_process(Fields& params) {
  Value::Bytes data;
  bool ends = false;
  params.optional("data", data).optional("end", ends);
  return on_process(
      params, [data = std::move(data.data), ends](const GuestProcess& process) -> Expected<Value> {
        CLOCHE_TRY(data.empty() ? Expected<void>() : process.write(data));
        return nothing_unless_failed(ends ? process.close_input() : Expected<void>());
      });
}

Work ComputerRequests::read_process(Fields& params) {
  return on_process(
      params, [timeout = patience_in(params)](const GuestProcess& process) -> Expected<Value> {
        return to_valid_utf8(CLOCHE_TAKE(process.read(timeout)));
      });
}

Work ComputerRequests::process_output(Fields& params) {
  bool wants_text = true;
  params.optional("text", wants_text);
  return on_process(params, [wants_text](const GuestProcess& process) {
    // In this order, the output of a process that has ended is whole.
    const bool is_running = process.is_running();
    return Value(Value::Map{{"running", is_running},
                            {"text", wants_text ? to_valid_utf8(process.output()) : ""}});
  });
}

Work ComputerRequests::wait_for_process(Fields& params) {
  return on_process(
      params, [timeout = patience_in(params)](const GuestProcess& process) -> Expected<Value> {
        return to_value(CLOCHE_TAKE(process.wait(timeout)));
      });
}

Work ComputerRequests::kill_process(Fields& params) {
  std::uint8_t signal = SIGKILL;
  params.optional("signal", signal);
  return on_process(params, [signal](const GuestProcess& process) {
    return nothing_unless_failed(process.kill(signal));
  });
}

Work ComputerRequests::resize_process(Fields& params) {
  TerminalSize size;
  params.required("rows", size.rows).required("columns", size.columns);
  return on_process(params, [size](const GuestProcess& process) {
    return nothing_unless_failed(process.resize(size));
  });
}

Work ComputerRequests::release_process(Fields& params) {
  return [this, number = number_in(params, "process")](Session&) -> Expected<Value> {
    CLOCHE_TRY(find(processes_, number, /*releases=*/true));
    return Value();
  };
}

Work ComputerRequests::wait_for_port(Fields& params) {
  return [port = port_in(params), timeout = patience_in(params)](Session& session) {
    return nothing_unless_failed(session.wait_for_port(port, timeout));
  };
}

Work ComputerRequests::forward_port(Fields& params) {
  std::uint16_t host_port = 0;
  params.optional("host_port", host_port);
  return [this, port = port_in(params), host_port](Session& session) -> Expected<Value> {
    const std::shared_ptr<PortForward> forward = CLOCHE_TAKE(session.forward_port(port, host_port));
    const std::uint64_t number = CLOCHE_TAKE(add(forwards_, forward));
    return Value::Map{{"forward", number}, {"port", forward->port()}};
  };
}

Work ComputerRequests::end_forward(Fields& params) {
  return [this, number = number_in(params, "forward")](Session&) -> Expected<Value> {
    CLOCHE_TRY(find(forwards_, number, /*releases=*/true));
    return Value();
  };
}

Work ComputerRequests::connect_to_port(Fields& params) {
  return [this, port = port_in(params)](Session& session) -> Expected<Value> {
    Fd socket(CLOCHE_TAKE(session.connect_to_port(port)));
    return CLOCHE_TAKE(add(streams_, std::make_shared<RequestStream>(std::move(socket))));
  };
}

Work ComputerRequests::stat(Fields& params) {
  return [path = bytes_in(params, "path")](Session& session) -> Expected<Value> {
    const FileStatus found = CLOCHE_TAKE(session.stat_file(path));
    return Value::Map{{"type", found.type},
                      {"size", found.size},
                      {"mode", found.mode},
                      {"modified", found.modified},
                      {"target", found.type == "symlink" ? Value(found.link_target) : Value()}};
  };
}

Work ComputerRequests::make_folder(Fields& params) {
  return [path = bytes_in(params, "path")](Session& session) {
    return nothing_unless_failed(session.make_folder(path));
  };
}

Work ComputerRequests::move(Fields& params) {
  return [path = bytes_in(params, "path"), to = bytes_in(params, "to")](Session& session) {
    return nothing_unless_failed(session.move_file(path, to));
  };
}

Work ComputerRequests::upload(Fields& params) {
  return [host = bytes_in(params, "host_path"), path = bytes_in(params, "path")](Session& session) {
    return nothing_unless_failed(session.upload(host, path));
  };
}

Work ComputerRequests::download(Fields& params) {
  return [host = bytes_in(params, "host_path"), path = bytes_in(params, "path")](Session& session) {
    return nothing_unless_failed(session.download(path, host));
  };
}

Work ComputerRequests::open_upload(Fields& params) {
  return [this, name = bytes_in(params, "name"),
          path = bytes_in(params, "path")](Session& session) -> Expected<Value> {
    const auto work = [&session, name, path](int socket) {
      return session.upload_stream(bytes_from(socket), name, path);
    };
    return CLOCHE_TAKE(add(streams_, CLOCHE_TAKE(RequestStream::to_work(work))));
  };
}

Work ComputerRequests::open_download(Fields& params) {
  return [this, path = bytes_in(params, "path")](Session& session) -> Expected<Value> {
    const auto work = [&session, path](int socket) {
      return session.download_stream(path, RequestStream::writer_on(socket));
    };
    return CLOCHE_TAKE(add(streams_, CLOCHE_TAKE(RequestStream::to_work(work))));
  };
}

Work ComputerRequests::read_stream(Fields& params) {
  return [this, number = number_in(params, "stream")](Session&) -> Expected<Value> {
    return Value::Bytes{CLOCHE_TAKE(CLOCHE_TAKE(find(streams_, number))->read())};
  };
}

Work ComputerRequests::write_stream(Fields& params) {
  Value::Bytes data;
  bool ends = false;
  params.optional("data", data).optional("end", ends);
  return [this, number = number_in(params, "stream"), data = std::move(data.data),
          ends](Session&) -> Expected<Value> {
    const std::shared_ptr<RequestStream> stream = CLOCHE_TAKE(find(streams_, number));
    CLOCHE_TRY(stream->write(data));
    return nothing_unless_failed(ends ? stream->finish() : Expected<void>());
  };
}

Work ComputerRequests::close_stream(Fields& params) {
  return [this, number = number_in(params, "stream")](Session&) -> Expected<Value> {
    CLOCHE_TAKE(find(streams_, number, /*releases=*/true))->cut();
    return Value();
  };
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): the table takes members.
Work ComputerRequests::not_restored(Fields& /*params*/) {
  return [](Session& session) { return value_of(session.not_restored()); };
}

}  // namespace cloche
