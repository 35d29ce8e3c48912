#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cloche/computer.h"
#include "cloche/error.h"
#include "cloche/options.h"
#include "cloche/result.h"

namespace cloche {

struct FileEntry {
  std::string name;
  /// "file", "directory" or "symlink".
  std::string type;
  std::uint64_t size = 0;
};

/// Candidates that replace the code from `start` to `end`, both counted in code points.
struct Completions {
  std::vector<std::string> matches;
  std::size_t start = 0;
  std::size_t end = 0;
};

/// A sandbox whose variables and files last from one call to the next.
///
/// Any thread may call any method. Calls on one session queue, except `interrupt` and `close`. In
/// the native tiers, commands, ports and files wait neither for a cell nor for each other.
class Session {
 public:
  static Expected<Session> open(Options options = {});
  /// A snapshot carries no authority: `options` grants tools, mounts, hosts and secrets again.
  /// The language is the snapshot's.
  static Expected<Session> restore(std::string_view snapshot, Options options = {});

  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// Whatever the guest does is a `Result`; an `Error` means that the code did not start.
  Expected<Result> run(std::string_view code, const RunOptions& options = {});
  /// Runs `command` in the sandbox's lasting bash, whatever the session's language (native tiers).
  Expected<Result> shell(std::string_view command, RunOptions options = {});
  /// Stops the cell that is running, or if there is none, each `exec`. Returns at once.
  void interrupt();
  /// Each stops that alone.
  void interrupt_cell();
  void interrupt_commands();

  /// Runs a command to its end (native tiers). Of `options` it heeds the limits, `on_output`,
  /// `collect_output` and `should_interrupt`. A limit ends it with all that it has started.
  Expected<Result> exec(CommandSpec command, std::string_view input = {},
                        const RunOptions& options = {});
  /// Starts a process that has no time limit (native tiers).
  Expected<GuestProcess> spawn(CommandSpec command);

  /// A stream socket, which the caller closes, to this port on the guest's loopback.
  Expected<int> connect_to_port(std::uint16_t port);
  /// Until something listens there. After `timeout` it is an error with code ETIMEDOUT.
  Expected<void> wait_for_port(std::uint16_t port, std::optional<Duration> timeout = {});
  /// With `host_port` 0, any free one.
  Expected<std::unique_ptr<PortForward>> forward_port(std::uint16_t port,
                                                      std::uint16_t host_port = 0);

  /// Goes on from the tool call at which the session paused. A refusal raises `ToolError` there.
  /// With no answer given, it takes the one from `cloche sessions approve` or `deny`; until there
  /// is one, the result is `kPaused` again. It also finishes a call whose host died.
  ///
  /// An answer is for one call: the one that `options.call` names, or else the one that this handle
  /// last saw as it opened, in a result or through `pending`. If another waits, it is an error.
  Expected<Result> resume(std::optional<bool> approve, const RunOptions& options = {});
  /// The tool call that waited for `resume` when this handle was last used, if any.
  std::optional<Pending> pending() const;

  Expected<std::string> snapshot();
  /// Not an overload, so that programs may go on naming `&Session::snapshot`.
  Expected<std::string> snapshot_with(const SnapshotOptions& options);
  /// An independent session with the same state and the same grants, and no name.
  Expected<Session> fork();
  /// Gives up the session's process now. The next use wakes it.
  Expected<void> sleep();
  /// Makes a session that has no name a named one, which goes on running. The name must be free.
  Expected<void> store_as(const std::string& name);

  /// What the session has done, oldest first. docs/reference/history.md describes the entries.
  Expected<std::vector<Value>> history() const;
  /// The CPU time of all its calls so far, and its peak of memory. It does not wait for a call.
  Usage usage() const;

  /// Text for a model's prompt: what works in this session, and typed stubs of its tools.
  std::string describe() const;
  /// `cursor` counts code points.
  Expected<Completions> complete(std::string_view code, std::size_t cursor);
  Expected<void> install(const std::vector<std::string>& requirements);
  /// Replaces the tools. Code sees the new ones from the next `run` on.
  Expected<void> set_tools(std::vector<Tool> tools);

  /// Paths are the guest's, relative to /work. An error carries its errno.
  Expected<std::string> read_file(std::string_view path);
  /// The same, but a file of more than `limit` bytes is an error with code EFBIG.
  Expected<std::string> read_small_file(std::string_view path, std::uint64_t limit);
  /// Makes missing parent folders.
  Expected<void> write_file(std::string_view path, std::string_view data);
  Expected<std::vector<FileEntry>> list_files(std::string_view path);
  /// Removes a file, or a folder with all that is in it.
  Expected<void> remove_file(std::string_view path);
  /// A link is described, and not followed.
  Expected<FileStatus> stat_file(std::string_view path);
  /// Makes missing parent folders too. A folder that is there is no error.
  Expected<void> make_folder(std::string_view path);
  /// Makes missing parent folders of `to`.
  Expected<void> move_file(std::string_view path, std::string_view to);

  /// These copy a file or a tree, with its modes, times and links. A folder becomes the target, or
  /// is merged into it; a file becomes the target, or goes into it if that is a folder. A download
  /// follows no link, and so writes nothing outside `host_path`.
  Expected<void> upload(const std::string& host_path, std::string_view path);
  Expected<void> download(std::string_view path, const std::string& host_path);
  /// The same with the tree as a stream (docs/reference/rpc.md), for a caller whose files are
  /// elsewhere. `name` is what a single file is called.
  using TakeBytes = std::function<Expected<void>(std::string_view)>;
  Expected<void> upload_stream(const std::function<Expected<void>(const TakeBytes&)>& stream,
                               std::string_view name, std::string_view path);
  Expected<void> download_stream(std::string_view path, const TakeBytes& take);

  /// What did not come back when the session was last restored, as in `Result::lost`.
  std::vector<std::string> not_restored() const;

  /// The options in force, with the tier's defaults filled in. What it refers to never changes, and
  /// lasts as long as the session: after `install` or `set_tools`, ask again.
  const Options& options() const;
  /// Interrupts a running call and ends the session. Later calls are errors.
  void close();

  class Core;

 private:
  explicit Session(std::shared_ptr<Core> core);
  std::shared_ptr<Core> core_;
};

/// While it lasts, a wait of this thread for a named session or for the store asks `should_stop`
/// every 20 ms or so, and true ends the wait with the error ECANCELED. It does for `open`,
/// `snapshot`, the files and the rest what `RunOptions::should_interrupt` does for a call.
class InterruptibleWaits {
 public:
  explicit InterruptibleWaits(std::function<bool()> should_stop);
  InterruptibleWaits(const InterruptibleWaits&) = delete;
  InterruptibleWaits& operator=(const InterruptibleWaits&) = delete;
  ~InterruptibleWaits();

  /// What this thread's innermost one says, or false if it has none.
  static bool should_stop();

 private:
  std::function<bool()> should_stop_;
  const InterruptibleWaits* outer_;
};

/// Runs `code` in a fresh sandbox.
Expected<Result> run(std::string_view code, Options options = {}, const RunOptions& call = {});

/// Names the folder that holds the worker and the guests. By default it is $CLOCHE_RUNTIME_DIR,
/// else `../libexec/cloche` from this code, else the folder that Cloche was installed to.
void set_runtime_dir(std::string path);

/// Starts `count` jail kernels, and returns when they are ready. Sessions that are opened with the
/// same options, tools and limits of a call aside, then start at once; each is replaced when taken.
Expected<void> prepare(Options options, std::size_t count = 1);

/// Ends the processes that wait in pools for a session. New ones start when they are needed.
void release_idle_workers();

std::string_view version();

}  // namespace cloche
