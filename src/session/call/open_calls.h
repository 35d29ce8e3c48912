#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/service.h"
#include "session/call/inbox.h"
#include "session/call/watcher.h"

namespace cloche {

/// The guest's requests that the host is working on. Their answers come from any thread; all else
/// happens on the thread that drives the call.
class OpenCalls {
 public:
  struct Answer {
    std::uint32_t id;
    std::string payload;
    bool had_effect;
    /// What the tool shows beside its result.
    Value::List displays;
    /// Set for a request that was opened as watched.
    std::optional<CallWatcher::Answer> seen;
  };

  OpenCalls(std::shared_ptr<Inbox> inbox, std::uint64_t max_message, Libraries libraries = {});
  OpenCalls(const OpenCalls&) = delete;
  ~OpenCalls() { cancel_all(); }

  /// Opens a request, and returns the task that performs it. `bytes` is the size of what it holds.
  [[nodiscard]] std::function<void()> open(std::uint32_t id, Action action, std::size_t bytes,
                                           bool is_watched = false);
  /// Fails the request that was opened last, whose task cannot be run.
  void abandon_last(const Error& error);
  /// The answers that have come since the last time.
  std::vector<Answer> collect();
  void cancel(std::uint32_t id);
  /// Cancels every request, and waits for none. A blocking tool is in `Inbox::stuck` from then
  /// until it returns.
  void cancel_all();

  /// How many requests, and how many bytes of them, the host is busy with. A handler that has not
  /// returned counts even when it was cancelled, so that a guest cannot pile up threads.
  std::size_t count() const { return requests_.size(); }
  std::size_t bytes() const { return bytes_; }
  bool is_waiting_for(std::uint32_t id) const;
  std::vector<std::uint32_t> unanswered() const;

  /// Whether it runs the embedder's code on a thread, where nothing can make it stop.
  static bool is_blocking_tool(const Action& action);
  /// Whether this thread is within a handler that serves the session with this `inbox`.
  static bool is_serving(const Inbox& inbox);

 private:
  class Request;

  std::shared_ptr<Inbox> inbox_;
  std::uint64_t max_message_;
  Libraries libraries_;
  std::vector<std::shared_ptr<Request>> requests_;
  std::size_t bytes_ = 0;
};

}  // namespace cloche
