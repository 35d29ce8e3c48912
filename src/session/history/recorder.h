// How a session writes its history.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "session/call/output.h"
#include "session/call/watcher.h"
#include "session/history/abridger.h"
#include "session/history/history.h"

namespace cloche::history {

/// What the calls of one open session share. It holds no descriptor, and any thread may use it.
class Writer {
 public:
  /// For a session that has just been given a name. Each call's recorder sees to it as well.
  void prepare(const Options& options) { static_cast<void>(place_for(options)); }

 private:
  friend class Recorder;
  struct Place {
    std::string name;
    std::string folder;
    std::string path;
    Head head;
    Substitutions secrets;
  };
  /// Null if the session has no history, or if it cannot be written now.
  std::shared_ptr<const Place> place_for(const Options& options);

  std::mutex mutex_;
  std::shared_ptr<const Place> place_;
  /// Records that could not be written, and that no `gap` has told of yet.
  std::atomic<std::uint64_t> missed_ = 0;
};

/// Writes the records of one call, each before what it tells of goes on. A history that cannot be
/// written stops no call: the next record that can be is a `gap`.
class Recorder final : public CallWatcher {
 public:
  Recorder(Writer& writer, const Options& options);

  /// For `WatchedCall`. Null if there is no history.
  CallWatcher* watcher() { return place_ ? this : nullptr; }

  /// `answer.by` is empty for one that somebody else has given and recorded.
  void answered(const Pending& call, const history::Answer& answer);
  /// In place of `call_started`, for a process that may last for ever.
  void spawned(std::string_view command);
  /// Takes the lines of `Proxy::reports`.
  void proxied(std::string_view lines);

  void call_started(const Start& start) override;
  void wrote(Stream stream, std::string_view bytes) override;
  void request_started(const Request& request, const ToolCall* arguments) override;
  void request_ended(const Request& request, const CallWatcher::Answer& answer) override;
  void call_ended(const Expected<Result>& result) override;

 private:
  /// Returns the record's number, or 0. `fill` may run again, with less room.
  std::uint64_t add(const std::function<void(Value::Map&, Abridger&)>& fill);
  void collect_output(std::uint64_t limit);
  std::uint64_t append(std::string_view json);

  Writer& writer_;
  const std::shared_ptr<const Writer::Place> place_;
  std::optional<File> file_;
  std::uint64_t number_ = 0;
  WallTime began_;
  /// The numbers of the open requests' records.
  std::map<std::uint32_t, std::uint64_t> requests_;
  /// For a call that does not collect its own.
  std::optional<Output> stdout_;
  std::optional<Output> stderr_;
};

/// Who gives an answer with this `RunOptions::by` to a session with these options.
std::string name_of_answerer(const Options& options, const std::string& by = {});

}  // namespace cloche::history
