#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cloche/error.h"
#include "cloche/tool.h"
#include "cloche/value.h"

namespace cloche {

enum class Language : std::uint8_t { kPython, kJavaScript, kTypeScript, kMicroPython, kBash };
enum class Tier : std::uint8_t { kWasm, kJail, kGvisor, kVm, kAuto };
/// How the vm tier runs its guest. Emulation is slow, and QEMU does not support it as a boundary.
enum class Accel : std::uint8_t { kKvm, kTcg };
enum class Stream : std::uint8_t { kStdout, kStderr };

using Duration = std::chrono::nanoseconds;

/// A folder or file of the host, shown in the guest.
struct Mount {
  std::string host;
  /// Absolute, or relative to /work.
  std::string guest;
  bool writable = false;
};

/// The guest sees a placeholder; the value replaces it in requests to `hosts` alone.
struct Secret {
  std::string value;
  std::vector<std::string> hosts;
};

class Grants;

/// What a session may use and do. docs/reference/limits.md says what each limit counts.
struct Options {
  Language language = Language::kPython;
  Tier tier = Tier::kWasm;

  /// For one call.
  Duration timeout = std::chrono::seconds(30);
  std::optional<Duration> cpu_time = {};
  std::optional<std::uint64_t> fuel = {};
  /// How long a guest has to stop by itself before it is killed.
  Duration grace = std::chrono::milliseconds(250);

  /// In bytes. Where one is unset, the tier's default holds.
  std::optional<std::uint64_t> memory = {};
  std::optional<std::uint64_t> disk = {};
  std::optional<std::uint32_t> processes = {};
  std::uint64_t max_output = std::uint64_t{1} << 20;
  /// One encoded value: a program with its inputs, a result, a tool's arguments or its result.
  std::uint64_t max_message = std::uint64_t{128} << 20;
  /// Requests of the guest that the host works on at once. Further ones wait their turn.
  std::uint32_t max_calls_in_flight = 64;
  /// The body of one HTTP request or response, after decompression.
  std::uint64_t max_http_body = std::uint64_t{32} << 20;

  std::vector<Tool> tools = {};
  std::vector<Mount> mounts = {};
  std::vector<std::string> allow_hosts = {};
  std::map<std::string, Secret> secrets = {};
  std::map<std::string, std::string> env = {};
  std::vector<std::string> packages = {};
  /// Modules that are imported before the first call. A wasm session starts from a cached image
  /// that has them, and a prepared native kernel has imported them beforehand.
  std::vector<std::string> preload = {};
  /// True: only whole programs are expected, so a native kernel does not start IPython until
  /// needed.
  bool scripts_only = false;

  /// A stored session, made on first use.
  std::string name = {};
  /// Where sessions and packages are kept. Empty: the XDG state folder.
  std::string state_dir = {};
  /// A session that is idle this long gives up its process, and wakes on use (wasm tier).
  Duration sleep_after = std::chrono::seconds(30);
  /// False suits a process that calls `cloche::run` once: a worker that will not be used again need
  /// not track the pages that change, which makes it faster.
  bool reuse_workers = true;

  /// The root file system of the gvisor and vm tiers, by its name in `cloche image list`. Empty:
  /// the default one, which is built on first use.
  std::string image = {};
  Accel accel = Accel::kKvm;
  /// With the default tier, a snapshot or a stored session runs in the tier that it was made in.
  /// True makes that an error, for a caller that must not run anything else.
  bool tier_is_fixed = false;

  /// Cloche sets this: the folders and files that `mounts` named when they were granted. A copy of
  /// these options grants the same ones, whatever has since become of their paths.
  std::shared_ptr<const Grants> grants = {};

  /// The most that is kept of a session's history, whose oldest part goes first. 0 turns it off.
  std::uint64_t history_size = std::uint64_t{64} << 20;
  Duration history_retention = std::chrono::days(30);
  /// A server sets these two. Sessions of different tenants share no store, no history, no worker
  /// and no prepared kernel. A session that has an id has a history, even if it has no name.
  std::string tenant = {};
  std::string id = {};
};

/// What differs from one call to the next.
struct RunOptions {
  /// Global variables to set first. Every key is text.
  Value::Map inputs = {};
  /// These replace the session's limits for this call.
  std::optional<Duration> timeout = {};
  std::optional<Duration> cpu_time = {};
  std::optional<std::uint64_t> fuel = {};

  /// Gets output as it comes, on the calling thread. A piece never ends within a UTF-8 character.
  std::function<void(Stream, std::string_view)> on_output = {};
  /// False: output goes to `on_output` alone, and `max_output` does not apply.
  bool collect_output = true;
  /// False: the last expression is neither encoded nor given a repr.
  bool want_value = true;
  /// Asked on the calling thread every 20 ms or so, and after a signal. True interrupts the call.
  std::function<bool()> should_interrupt = {};

  /// Passed on to this call's tools.
  std::shared_ptr<void> context = {};

  /// Set: the code is the bytes of a whole program, which runs as `python FILE` would run it.
  struct Script {
    /// The name in tracebacks and in `argv[0]`; "-c" and "-" mean what they mean to `python`.
    std::string filename = "-c";
    std::vector<std::string> arguments = {};
  };
  std::optional<Script> script = {};
  /// True: the code is for the sandbox's bash, as with `Session::shell`.
  bool shell = false;
  /// A descriptor that the guest's standard input reads from, on demand. -1: the input is empty.
  int stdin_fd = -1;

  /// For `Session::resume`: the `Pending::id` that the answer is for. If another call waits, the
  /// answer is an error. Empty: the call that this handle last saw.
  std::string call = {};
  /// For `Session::resume`: why the call is refused. The guest's `ToolError` has this text.
  std::string reason = {};
  /// For `Session::resume`: the answer is also for each of `Pending::others`.
  bool all = false;

  /// True: the code is first checked against the tools' stubs and the session's earlier names. If
  /// it does not pass, the status is `kError` and nothing runs. See docs/reference/type-check.md.
  bool type_check = false;

  /// For `Session::resume`: who gives the answer, as the history is to name them.
  std::string by = {};
};

struct SnapshotOptions {
  /// True: the snapshot holds its guest too, so that it opens in any state folder.
  bool portable = false;
};

/// These take the spellings of the command line, such as "js", "500ms", "64M" and "data:/data:rw".
Expected<Language> parse_language(std::string_view text);
Expected<Tier> parse_tier(std::string_view text);
Expected<Accel> parse_accel(std::string_view text);
Expected<Duration> parse_duration(std::string_view text);
Expected<std::uint64_t> parse_size(std::string_view text);
Expected<Mount> parse_mount(std::string_view text);

std::string_view name_of(Language language);
std::string_view name_of(Tier tier);
std::string_view name_of(Accel accel);

}  // namespace cloche
