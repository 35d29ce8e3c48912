#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "session/computer/agent_link.h"
#include "session/computer/event_queue.h"
#include "session/history/recorder.h"

namespace cloche::computer {

/// A computer's commands. The methods mean what `Computer`'s do.
class Commands final : public AgentLink::Listener {
 public:
  explicit Commands(AgentLink& link) : link_(link) {}

  /// Takes on those that the answer to `take_over` lists.
  void adopt(const Value& found);

  /// With `job`, the agent carries a tree in place of running a program.
  Expected<Computer::Started> spawn(CommandSpec spec, const Value& job = {},
                                    std::shared_ptr<history::Recorder> recorder = nullptr);
  Expected<std::unique_ptr<Feed<CommandEvent>>> attach(std::uint32_t pid);
  Expected<std::vector<RunningCommand>> list();
  Expected<void> send_input(std::uint32_t pid, std::string_view data,
                            const std::function<bool()>& give_up);
  Expected<void> close_input(std::uint32_t pid);
  Expected<void> signal(std::uint32_t pid, int number);
  /// Signals it, and has all that it has started killed once it has ended. It waits for nothing.
  void end_with_family(std::uint32_t pid, int number);
  Expected<void> resize(std::uint32_t pid, TerminalSize size);

  Expected<bool> take(const Frame& frame) override;
  void tend() override;
  void end(const Error& why) override;

 private:
  using Queue = EventQueue<CommandEvent>;
  /// A command has four stream ids in a row, from a multiple of four.
  enum Slot : std::uint8_t { kInput, kOutput, kErrors, kTerminal, kSlots };

  struct Command {
    std::uint32_t first_stream = 0;
    std::uint32_t pid = 0;
    CommandSpec spec = {};
    std::vector<std::shared_ptr<Queue>> readers = {};
    /// By slot: whether the guest may send more, and how much of what it sent is not credited.
    std::array<bool, kSlots> sending = {};
    std::array<std::size_t, kSlots> owed = {};
    bool takes_input = false;
    std::size_t input_in_flight = 0;
    std::optional<int> wait_status = {};
    Usage usage = {};
    std::shared_ptr<history::Recorder> recorder = nullptr;

    std::uint32_t input_stream() const {
      return first_stream + (spec.terminal ? kTerminal : kInput);
    }
  };

  Expected<std::shared_ptr<Queue>> make_queue() const;
  /// ESRCH unless it is running.
  Expected<Command*> find(std::uint32_t pid);
  static Expected<void> take_stream_frame(Command& command, const Frame& frame);
  /// Gives credit unless a reader is behind, and forgets a command that has no more to tell.
  void settle(Command& command);

  AgentLink& link_;
  /// By first stream.
  std::map<std::uint32_t, Command> commands_;
  std::uint32_t last_stream_ = 0;
};

}  // namespace cloche::computer
