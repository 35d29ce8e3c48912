#include "session/call/watcher.h"

#include <utility>

namespace cloche {
namespace {

thread_local WatchCalls* innermost_watch = nullptr;

CallWatcher::Answer never_answered() {
  return {.failure = Failure{"Cancelled", "the call did not wait for its answer"}};
}

}  // namespace

WatchCalls::WatchCalls(CallWatcher& watcher)
    : watcher_(watcher), outer_(std::exchange(innermost_watch, this)) {}

WatchCalls::~WatchCalls() { innermost_watch = outer_; }

WatchedCall::WatchedCall(const CallWatcher::Start& start, CallWatcher* own)
    : of_thread_(innermost_watch) {
  if (own != nullptr) {
    watchers_.push_back(own);
  }
  for (const WatchCalls* watch = of_thread_; watch != nullptr; watch = watch->outer_) {
    watchers_.push_back(&watch->watcher_);
  }
  for (CallWatcher* watcher : watchers_) {
    watcher->call_started(start);
  }
  // A tool may run another session's call on this thread.
  innermost_watch = nullptr;
}

WatchedCall::~WatchedCall() {
  innermost_watch = of_thread_;
  if (is_watched()) {
    try {
      static_cast<void>(end(Error{"the call was given up"}));
    } catch (const std::bad_alloc&) {
      watchers_.clear();  // An exception is on its way already.
    }
  }
}

void WatchedCall::wrote(Stream stream, std::string_view bytes) {
  for (CallWatcher* watcher : watchers_) {
    watcher->wrote(stream, bytes);
  }
}

void WatchedCall::start_request(std::uint32_t id, const Effect& effect, const ToolCall* arguments) {
  end_request(id, never_answered());
  const CallWatcher::Request& request = open_[id] = {id, effect, std::chrono::system_clock::now()};
  for (CallWatcher* watcher : watchers_) {
    watcher->request_started(request, arguments);
  }
}

void WatchedCall::end_request(std::uint32_t id, const CallWatcher::Answer& answer) {
  if (const auto open = open_.extract(id)) {
    for (CallWatcher* watcher : watchers_) {
      watcher->request_ended(open.mapped(), answer);
    }
  }
}

Expected<Result> WatchedCall::end(Expected<Result> result) {
  while (!open_.empty()) {
    end_request(open_.begin()->first, never_answered());
  }
  for (CallWatcher* watcher : std::exchange(watchers_, {})) {
    watcher->call_ended(result);
  }
  return result;
}

}  // namespace cloche
