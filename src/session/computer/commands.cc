#include "session/computer/commands.h"

#include <algorithm>
#include <tuple>

#include "base/contained.h"
#include "base/errors.h"
#include "session/computer/command_output.h"
#include "session/computer/command_spec.h"
#include "session/computer/paths.h"
#include "wire/bytes.h"

namespace cloche::computer {
namespace {

using Kind = CommandEvent::Kind;

constexpr std::size_t kMostCommands = 1024;
constexpr std::size_t kMostReaders = 64;
constexpr std::size_t kPiece = CLOCHE_MAX_OUTPUT_FRAME;

/// Joins small pieces, so that a flood of them takes no more room than its bytes.
std::size_t add_output(std::vector<CommandEvent>& events, Kind kind, std::string_view data) {
  constexpr std::size_t kMostInOrder = 1024;
  const std::size_t reach =
      std::min<std::size_t>(events.size() < kMostInOrder ? 1 : 3, events.size());
  const auto earlier = std::find_if(events.rbegin(), events.rbegin() + reach,
                                    [&](const CommandEvent& event) { return event.kind == kind; });
  if (earlier != events.rbegin() + reach && earlier->data.size() < kPiece) {
    earlier->data += data;
  } else {
    events.push_back({kind, std::string(data)});
  }
  return data.size();
}

}  // namespace

void Commands::adopt(const Value& found) {
  last_stream_ = static_cast<std::uint32_t>(found["last_stream"].integer()) % kFirstConnection;
  for (const Value& entry : found["commands"].items()) {
    const Value::List& streams = entry["streams"].items();
    if (streams.size() != kSlots || commands_.size() == kMostCommands) {
      continue;
    }
    Command command{.pid = static_cast<std::uint32_t>(entry["pid"].integer()),
                    .spec = spec_from(entry["note"])};
    const Value& input = streams[command.spec.terminal ? kTerminal : kInput];
    const Value& output = streams[command.spec.terminal ? kTerminal : kOutput];
    command.first_stream =
        static_cast<std::uint32_t>(output["id"].integer()) % kFirstConnection / kSlots * kSlots;
    command.takes_input = input["receiving"].flag();
    command.input_in_flight = std::min<std::uint64_t>(input["unwritten"].integer(), kStreamWindow);
    for (const Slot slot : {kOutput, kErrors, kTerminal}) {
      command.sending.at(slot) = streams[slot]["sending"].flag();
    }
    commands_.emplace(command.first_stream, std::move(command));
  }
}

Expected<std::shared_ptr<Commands::Queue>> Commands::make_queue() const {
  return std::make_shared<Queue>(CLOCHE_TAKE(Wakeup::create()), link_.wakeup(), kStreamWindow);
}

Expected<Computer::Started> Commands::spawn(CommandSpec spec, const Value& job,
                                            std::shared_ptr<history::Recorder> recorder) {
  CLOCHE_TRY(check_spec(spec));
  const std::string directory = CLOCHE_TAKE(absolute_path(spec.directory));
  const std::shared_ptr<Queue> queue = CLOCHE_TAKE(make_queue());
  auto events = std::make_unique<Queue::Reader>(queue);
  Command command{.spec = std::move(spec), .readers = {queue}, .recorder = std::move(recorder)};
  {
    const AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
    if (commands_.size() >= kMostCommands) {
      return Error{cat("the sandbox has ", kMostCommands, " commands already: end some"), EAGAIN};
    }
    do {
      last_stream_ = (last_stream_ / kSlots + 1) * kSlots % kFirstConnection;
    } while (last_stream_ == 0 || commands_.contains(last_stream_));
    command.first_stream = last_stream_;
  }

  const Value note = note_of(command.spec);
  Value::Map argument{{"arguments", note["arguments"]},
                      {"env", note["env"]},
                      {"directory", directory},
                      {"note", note},
                      {"job", job}};
  command.takes_input = command.spec.takes_input || command.spec.terminal;
  if (command.spec.terminal) {
    Value::Map terminal = fields_of(*command.spec.terminal);
    terminal.emplace_back("stream", command.input_stream());
    argument.emplace_back("terminal", std::move(terminal));
    command.sending[kTerminal] = true;
  } else {
    argument.emplace_back("stdin", command.takes_input ? command.input_stream() : Value());
    argument.emplace_back("stdout", command.first_stream + kOutput);
    argument.emplace_back("stderr", command.first_stream + kErrors);
    command.sending[kOutput] = command.sending[kErrors] = true;
  }
  const Value pid = CLOCHE_TAKE(link_.ask(
      "spawn", std::move(argument), [this, command = std::move(command)](const Value& id) mutable {
        command.pid = static_cast<std::uint32_t>(id.integer());
        commands_.emplace(command.first_stream, std::move(command));
      }));
  return Computer::Started{static_cast<std::uint32_t>(pid.integer()), std::move(events)};
}

Expected<Commands::Command*> Commands::find(std::uint32_t pid) {
  for (auto& [first_stream, command] : commands_) {
    if (command.pid == pid && !command.wait_status) {
      return &command;
    }
  }
  return Error{cat("no command with pid ", pid, " is running"), ESRCH};
}

Expected<std::unique_ptr<Feed<CommandEvent>>> Commands::attach(std::uint32_t pid) {
  const std::shared_ptr<Queue> queue = CLOCHE_TAKE(make_queue());
  const AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
  Command& command = *CLOCHE_TAKE(find(pid));
  std::erase_if(command.readers, [](const auto& reader) { return reader->has_ended(); });
  if (command.readers.size() >= kMostReaders) {
    return Error{cat("command ", pid, " has ", kMostReaders, " readers already"), EAGAIN};
  }
  command.readers.push_back(queue);
  return std::make_unique<Queue::Reader>(queue);
}

Expected<std::vector<RunningCommand>> Commands::list() {
  const AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
  std::vector<RunningCommand> running;
  for (const auto& [first_stream, command] : commands_) {
    if (!command.wait_status) {
      running.push_back({command.pid, command.spec});
    }
  }
  return running;
}

Expected<void> Commands::send_input(std::uint32_t pid, std::string_view data,
                                    const std::function<bool()>& give_up) {
  for (;;) {
    AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
    Command& command = *CLOCHE_TAKE(find(pid));
    if (!command.takes_input) {
      return Error{cat("the standard input of command ", pid, " is closed, or was never opened"),
                   EBADF};
    }
    while (!data.empty() && command.input_in_flight < kStreamWindow && !link_.is_behind()) {
      const std::string_view piece =
          data.substr(0, std::min(kPiece, kStreamWindow - command.input_in_flight));
      link_.send(CLOCHE_FRAME_STREAM_DATA, command.input_stream(), piece);
      command.input_in_flight += piece.size();
      data.remove_prefix(piece.size());
    }
    if (data.empty()) {
      return {};
    }
    CLOCHE_TRY(link_.wait(lock));
    lock.unlock();
    if (give_up && give_up()) {
      return Error{cat("command ", pid, " is not reading its input"), ECANCELED};
    }
  }
}

Expected<void> Commands::close_input(std::uint32_t pid) {
  const AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
  Command& command = *CLOCHE_TAKE(find(pid));
  if (command.spec.terminal) {
    return Error{"a terminal's input cannot be closed: send Ctrl-D", EINVAL};
  }
  if (std::exchange(command.takes_input, false)) {
    link_.send(CLOCHE_FRAME_STREAM_END, command.input_stream(), {});
  }
  return {};
}

Expected<void> Commands::signal(std::uint32_t pid, int number) {
  CLOCHE_TRY(link_.ask("signal", Value::Map{{"pid", pid}, {"signal", number}}));
  return {};
}

void Commands::end_with_family(std::uint32_t pid, int number) {
  if (const auto lock = link_.lock()) {
    (void)link_.tell("signal", Value::Map{{"pid", pid}, {"signal", number}, {"family", true}});
  }
}

Expected<void> Commands::resize(std::uint32_t pid, TerminalSize size) {
  {
    const AgentLink::Lock lock = CLOCHE_TAKE(link_.lock());
    Command& command = *CLOCHE_TAKE(find(pid));
    if (!command.spec.terminal) {
      return Error{cat("command ", pid, " has no terminal"), ENOTTY};
    }
    command.spec.terminal = size;
  }
  Value::Map argument = fields_of(size);
  argument.emplace_back("pid", pid);
  CLOCHE_TRY(link_.ask("resize", std::move(argument)));
  return {};
}

Expected<bool> Commands::take(const Frame& frame) {
  if (frame.type == CLOCHE_FRAME_EXITED) {
    if (const Expected<Command*> command = find(frame.id)) {
      ByteReader report(frame.payload);
      (*command)->wait_status = report.read<int>().value_or(0);
      (*command)->usage.cpu_ms =
          static_cast<double>(report.read<std::uint64_t>().value_or(0)) / 1000;
      (*command)->usage.peak_memory_bytes =
          std::max<std::int64_t>(report.read<std::int64_t>().value_or(0), 0);
      settle(**command);
    }
    return true;
  }
  if (!Streams::is_stream_frame(frame)) {
    return false;
  }
  if (const auto found = commands_.find(frame.id / kSlots * kSlots); found != commands_.end()) {
    CLOCHE_TRY(take_stream_frame(found->second, frame));
    settle(found->second);
  } else if (frame.type == CLOCHE_FRAME_STREAM_DATA) {
    // From what a command left in the background, having ended just before the guest was saved.
    link_.send(CLOCHE_FRAME_STREAM_CREDIT, frame.id,
               bytes_of(static_cast<std::uint32_t>(frame.payload.size())));
  }
  return true;
}

Expected<void> Commands::take_stream_frame(Command& command, const Frame& frame) {
  const std::size_t slot = frame.id % kSlots;
  if (frame.type == CLOCHE_FRAME_STREAM_END) {
    command.sending.at(slot) = false;
  } else if (frame.type == CLOCHE_FRAME_STREAM_REFUSE) {
    command.takes_input = command.takes_input && frame.id != command.input_stream();
  } else if (frame.type == CLOCHE_FRAME_STREAM_CREDIT) {
    const auto credit = ByteReader(frame.payload).read<std::uint32_t>();
    if (!credit || *credit > command.input_in_flight) {
      return fail("a stream got credit for bytes that were not sent");
    }
    command.input_in_flight -= *credit;
  } else if (!command.sending.at(slot) || frame.payload.empty() ||
             (command.owed.at(slot) += frame.payload.size()) > kStreamWindow) {
    return fail("a stream went past its window");
  } else {
    constexpr std::array kKinds{Kind::kStdout, Kind::kStdout, Kind::kStderr, Kind::kTerminal};
    if (command.recorder) {
      command.recorder->wrote(slot == kErrors ? Stream::kStderr : Stream::kStdout, frame.payload);
    }
    for (const auto& reader : command.readers) {
      reader->add([&](auto& events) { return add_output(events, kKinds.at(slot), frame.payload); });
    }
  }
  return {};
}

void Commands::settle(Command& command) {
  std::erase_if(command.readers, [](const auto& reader) { return reader->has_ended(); });
  const bool over = command.wait_status && std::ranges::count(command.sending, true) == 0;
  if (over || std::ranges::none_of(command.readers, &Queue::is_full)) {
    for (const Slot slot : {kOutput, kErrors, kTerminal}) {
      if (const auto owed = static_cast<std::uint32_t>(std::exchange(command.owed.at(slot), 0))) {
        link_.send(CLOCHE_FRAME_STREAM_CREDIT, command.first_stream + slot, bytes_of(owed));
      }
    }
  }
  if (!over) {
    return;
  }
  if (command.recorder) {
    Result result{.usage = command.usage};
    blame_wait_status(*command.wait_status, result);
    command.recorder->call_ended(result);
  }
  if (command.takes_input) {
    link_.send(CLOCHE_FRAME_STREAM_END, command.input_stream(), {});
  }
  for (const auto& reader : command.readers) {
    reader->add([&](std::vector<CommandEvent>& events) {
      events.push_back(
          {.kind = Kind::kExit, .wait_status = *command.wait_status, .usage = command.usage});
      return 0;
    });
    reader->end({"the command has ended", ESRCH});
  }
  commands_.erase(commands_.find(command.first_stream));
}

void Commands::tend() {
  for (auto next = commands_.begin(); next != commands_.end();) {
    settle((next++)->second);
  }
}

void Commands::end(const Error& why) {
  for (const auto& [first_stream, command] : std::exchange(commands_, {})) {
    if (command.recorder) {
      // This is the end of the link's thread, where nothing else would catch a lack of memory.
      std::ignore = contained([&, &recorder = command.recorder] { recorder->call_ended(why); });
    }
    for (const auto& reader : command.readers) {
      reader->end(why);
    }
  }
}

}  // namespace cloche::computer
