// How the history and the traces see what a call does.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "cloche/result.h"
#include "cloche/tool.h"

namespace cloche {

using WallTime = std::chrono::system_clock::time_point;

/// Sees calls from their start to their end. Its methods run one at a time, on the caller's thread
/// or on a tool's, and hold the guest up meanwhile. What they are given lasts only until they
/// return.
class CallWatcher {
 public:
  /// `kResume` goes on with a cell that paused, or whose host died.
  enum class Kind : std::uint8_t { kCell, kCommand, kResume };

  struct Start {
    Kind kind;
    /// Empty for `kResume`.
    std::string_view code;
    Language language;
    const Options& options;
    const RunOptions& call;
    WallTime time = std::chrono::system_clock::now();
  };

  /// A tool call, or an HTTP request of a wasm guest.
  struct Request {
    /// Distinct among the open requests of its call.
    std::uint32_t id = 0;
    Effect effect;
    WallTime began;
  };

  struct Answer {
    /// A tool's result, or `{status}` for HTTP. Null after a failure, or if it `is_too_large`.
    Value result = {};
    bool is_too_large = false;
    /// Its name is "Cancelled" for a request that the call did not wait for.
    std::optional<Failure> failure = {};
    WallTime time = std::chrono::system_clock::now();
  };
  static constexpr std::size_t kLargestResult = 1 << 20;

  virtual ~CallWatcher() = default;
  virtual void call_started(const Start& /*start*/) {}
  /// Only for a call whose result will lack its output, since it does not `collect_output`.
  virtual void wrote(Stream /*stream*/, std::string_view /*bytes*/) {}
  /// Before it has had any effect. `arguments` is null for HTTP.
  virtual void request_started(const Request& /*request*/, const ToolCall* /*arguments*/) {}
  /// Once for each request that started, before its call ends.
  virtual void request_ended(const Request& /*request*/, const Answer& /*answer*/) {}
  /// Once for each call that started. A pause is an end too.
  virtual void call_ended(const Expected<Result>& /*result*/) {}
};

/// While it lives, `watcher` sees each cell, command and resume that this thread asks of a
/// `Session` or a `Computer`. It does not see those that their tools make.
class WatchCalls {
 public:
  explicit WatchCalls(CallWatcher& watcher);
  WatchCalls(const WatchCalls&) = delete;
  ~WatchCalls();

 private:
  friend class WatchedCall;
  CallWatcher& watcher_;
  WatchCalls* outer_;
};

/// Tells one call to this thread's watchers, and to `own` if that is not null.
class WatchedCall {
 public:
  WatchedCall(const CallWatcher::Start& start, CallWatcher* own);
  WatchedCall(const WatchedCall&) = delete;
  ~WatchedCall();

  bool is_watched() const { return !watchers_.empty(); }
  void wrote(Stream stream, std::string_view bytes);
  void start_request(std::uint32_t id, const Effect& effect, const ToolCall* arguments);
  /// It ignores an id that is not open.
  void end_request(std::uint32_t id, const CallWatcher::Answer& answer);
  /// Returns `result`.
  Expected<Result> end(Expected<Result> result);

 private:
  WatchCalls* of_thread_;
  std::vector<CallWatcher*> watchers_;
  std::map<std::uint32_t, CallWatcher::Request> open_;
};

}  // namespace cloche
