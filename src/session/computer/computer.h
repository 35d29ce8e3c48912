// A sandbox that many clients use at once: commands, files, interpreters and ports, side by side.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"
#include "cloche/computer.h"
#include "cloche/options.h"
#include "cloche/result.h"
#include "wire/files.h"

namespace cloche {

/// Things that happen in a guest, for one reader. It holds a bounded number of bytes.
template <typename Event>
class Feed {
 public:
  virtual ~Feed() = default;
  /// Readable when `take` has something, or the feed has ended.
  virtual int fd() const = 0;
  /// Never waits. Once all has been taken from a feed that has ended, an error says why it did.
  virtual Expected<std::vector<Event>> take() = 0;
};

struct RunningCommand {
  std::uint32_t pid = 0;
  CommandSpec spec;
};

struct CommandEvent {
  enum class Kind : std::uint8_t { kStdout, kStderr, kTerminal, kExit };
  Kind kind = Kind::kStdout;
  std::string data = {};
  /// For `kExit`, which comes last: as `waitpid` gives it.
  int wait_status = 0;
  /// For `kExit`: what the guest says that it and the children that it waited for have used.
  Usage usage = {};
};

struct FileEvent {
  enum class Kind : std::uint8_t { kCreate, kWrite, kRemove, kRename, kChmod };
  Kind kind = Kind::kWrite;
  /// Relative to the folder that is watched.
  std::string name;
};

/// An interpreter with variables of its own.
struct Context {
  std::string id;
  Language language = Language::kPython;
  std::string directory;
};

struct ComputerUsage {
  Duration cpu{};
  std::uint64_t memory = 0;
  std::uint64_t disk = 0;
};

/// Any thread may call any method, and no call waits for another but as it says. Relative paths
/// start at /work. An error carries an errno: ENOTSUP where the tier cannot do the thing (the
/// message names one that can), EPIPE once the computer has ended, ESRCH for an unknown pid, ENOENT
/// for an unknown context, and EAGAIN when there are too many commands, contexts, watches or
/// connections. The wasm tier has one context, and does one thing at a time.
class Computer : public Files {
 public:
  static Expected<std::shared_ptr<Computer>> start(Options options);
  /// A snapshot carries no authority, and must be of `options.tier`.
  static Expected<std::shared_ptr<Computer>> restore(std::string_view snapshot, Options options);
  /// The same, with the `Progress` that followed the snapshot. An empty one is a new computer.
  static Expected<std::shared_ptr<Computer>> recover(std::string_view snapshot,
                                                     std::span<const std::string> progress,
                                                     Options options);
  virtual ~Computer() = default;

  struct Started {
    std::uint32_t pid = 0;
    std::unique_ptr<Feed<CommandEvent>> events;
  };
  /// A command outlives its feeds. One that is not read holds the command up, and nothing else;
  /// while it has none, its output is dropped. So is what its children write over a second after
  /// its end.
  virtual Expected<Started> spawn(CommandSpec spec) = 0;
  virtual Expected<std::unique_ptr<Feed<CommandEvent>>> attach(std::uint32_t pid) = 0;
  virtual Expected<std::vector<RunningCommand>> commands() = 0;
  /// To its terminal if it has one. Waits while the command is far behind, unless `give_up`
  /// (ECANCELED). EBADF if its input is closed.
  virtual Expected<void> send_input(std::uint32_t pid, std::string_view data,
                                    const std::function<bool()>& give_up) = 0;
  virtual Expected<void> close_input(std::uint32_t pid) = 0;
  virtual Expected<void> signal(std::uint32_t pid, int number) = 0;
  virtual Expected<void> resize(std::uint32_t pid, TerminalSize size) = 0;

  /// Lasts as long as the feed, which ends with ENOBUFS if its reader falls far behind.
  virtual Expected<std::unique_ptr<Feed<FileEvent>>> watch(std::string_view path,
                                                           bool recursive) = 0;

  /// A stream socket that leads to this port on the guest's loopback, or ECONNREFUSED.
  virtual Expected<Fd> connect(std::uint16_t port) = 0;

  virtual Expected<Context> open_context(Language language, std::string_view directory) = 0;
  /// The one context of this language that needs no opening. It starts on first use, in /home/user.
  virtual Expected<Context> default_context(Language language) = 0;
  virtual Expected<std::vector<Context>> contexts() = 0;
  /// These two interrupt what runs in it. After a restart it has the same id and no variables.
  virtual Expected<void> close_context(std::string_view id) = 0;
  virtual Expected<void> restart_context(std::string_view id) = 0;

  struct Cell {
    std::string code;
    /// For this cell alone.
    std::map<std::string, std::string> env = {};
    /// Of these it heeds the limits, `on_output`, `collect_output` and `should_interrupt`.
    RunOptions options = {};
    /// These two run on the calling thread. The first gets the cell's number in its context.
    std::function<void(std::uint32_t)> on_start = {};
    std::function<void(const Value& bundle, bool is_value_of_cell)> on_display = {};
  };
  /// Cells of one context queue. One that will not stop costs its context's variables, no more.
  virtual Expected<Result> execute(std::string_view context, const Cell& cell) = 0;

  /// Gets the most bytes that a save expects to take of the host's memory, and may wait for them.
  using MakeRoom = std::function<void(std::uint64_t)>;
  /// With `memory`: processes, contexts and files, or in the jail, files and what it can of the
  /// contexts' variables. Without: the files alone. Connections to and from the guest may be cut.
  /// `make_room` is called once, before the save takes much memory and after it has waited for any
  /// cell, or not at all if it stays small.
  Expected<std::string> snapshot(
      bool memory, const MakeRoom& make_room = [](std::uint64_t /*bytes*/) {}) {
    return save(memory, make_room);
  }

  /// What its calls have done, for a caller that keeps it on disk between snapshots. In the native
  /// tiers that is the changes to its files.
  struct Progress {
    std::string bytes;
    /// It is a snapshot, which replaces all before it.
    bool is_whole = false;
  };
  /// Progress counts from now. ENOTSUP for a machine that the first release saved.
  virtual Expected<void> track_progress() = 0;
  /// All since the last call, oldest first. Nothing if that is unknown or takes more than `room`:
  /// call `track_progress`, and take a snapshot.
  virtual Expected<std::optional<std::vector<Progress>>> take_progress(std::uint64_t room) = 0;
  /// `keep` runs on a caller's thread, with no lock held, before that learns of the end of a cell,
  /// a command or a change to files. Set it before the computer is shared.
  void keep_with(std::function<void()> keep) { keep_ = std::move(keep); }
  /// Runs it, for a caller that has written a file in pieces.
  void acknowledge() const {
    if (keep_) {
      keep_();
    }
  }

  /// Makes it another computer that goes on from where this one was suspended.
  using Thaw = std::function<Expected<std::shared_ptr<Computer>>()>;
  /// For a tier whose snapshots hold no processes: ends this as `close` does, but keeps the guest,
  /// frozen, in what it returns. Any other tier closes, and returns null.
  virtual Thaw suspend() {
    close();
    return nullptr;
  }

  virtual Expected<ComputerUsage> usage() = 0;
  /// The options in force, with the tier's defaults filled in. Their `grants` have a quota.
  virtual const Options& options() const = 0;
  virtual bool is_running() const = 0;
  /// Ends it, and with it every call and feed.
  virtual void close() = 0;

 protected:
  explicit Computer(const Options& options);
  /// `feed`, with an `acknowledge` before its command's end. It may outlast this.
  std::unique_ptr<Feed<CommandEvent>> acknowledging(std::unique_ptr<Feed<CommandEvent>> feed) const;
  static bool only_reads(std::string_view operation);

 private:
  Expected<Value> ask_and_acknowledge(std::string_view operation, Value argument);
  /// As `Files::Ask`.
  virtual Expected<Value> ask(std::string_view operation, Value argument) = 0;
  virtual Expected<std::string> save(bool memory, const MakeRoom& make_room) = 0;

  std::function<void()> keep_;
};

}  // namespace cloche
