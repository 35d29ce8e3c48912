#include "session/call/open_calls.h"

#include <algorithm>
#include <new>
#include <utility>

#include "wire/shown.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

thread_local const Inbox* served_by_this_thread = nullptr;

}  // namespace

class OpenCalls::Request final : public Reply::Sink {
 public:
  Request(std::shared_ptr<Inbox> inbox, std::uint64_t max_message)
      : inbox_(std::move(inbox)), max_message_(max_message) {}
  Request(const Request&) = delete;
  ~Request() override { note_return(); }

  // These do not change once the request has its task.
  std::size_t bytes = 0;
  bool is_blocking_tool = false;
  bool is_watched = false;
  bool is_tool = false;
  decltype(Action::adapt) adapt;
  Libraries libraries;
  // The driving thread alone uses these.
  std::uint32_t id = 0;
  bool has_effect = false;
  /// The guest has had its answer, or no longer wants one.
  bool closed = false;

  void resolve(const Value& value) override {
    const Shown parts = parts_of_answer(value);
    const auto adapted = adapt ? adapt(parts.result, libraries) : std::optional<Value>();
    auto payload = adapted ? encode_success(*adapted ? **adapted : parts.result, max_message_)
                           : adapted.error();
    if (!payload) {
      reject({.message = "the result cannot cross: " + payload.error().message});
      return;
    }
    std::optional<CallWatcher::Answer> seen;
    if (is_watched && !is_tool) {
      seen = {.result = Value::Map{{"status", value["status"]}}};
    } else if (is_watched) {
      const bool is_too_large = payload->size() > CallWatcher::kLargestResult;
      seen = {.result = is_too_large ? Value() : parts.result, .is_too_large = is_too_large};
    }
    answer(*std::move(payload), std::move(seen), parts.displays);
  }
  void reject(const Failure& failure) override {
    answer(encode_failure(failure),
           is_watched ? std::optional(CallWatcher::Answer{.failure = failure}) : std::nullopt);
  }
  bool cancelled() const override { return cancelled_; }

  void on_cancel(std::function<void()> callback) override {
    if (const std::lock_guard lock(mutex_); !cancelled_) {
      if (!answered_) {
        on_cancel_.swap(callback);
      }
      return;
    }
    callback();
  }

  void cancel() {
    closed = true;
    std::function<void()> callback;
    if (const std::lock_guard lock(mutex_); !answered_) {
      cancelled_ = true;
      callback.swap(on_cancel_);
    }
    if (callback) {
      callback();
    }
  }

  /// For when its call forgets it. A tool that goes on all the same counts against the session.
  void leave_behind() {
    cancel();
    if (const std::lock_guard lock(mutex_); is_blocking_tool && !returned_) {
      stuck_ = true;
      ++inbox_->stuck().calls;
      inbox_->stuck().bytes += bytes;
    }
  }

  static void perform(const std::shared_ptr<Request>& request, const Action& action) {
    const Inbox* outer = std::exchange(served_by_this_thread, request->inbox_.get());
    try {
      action.perform(Reply(request));
    } catch (const std::bad_alloc&) {
      request->reject({.message = "the host has no memory for this request"});
    } catch (const std::exception& error) {
      request->reject({.message = error.what()});
    }
    served_by_this_thread = outer;
    request->note_return();
    request->inbox_->raise();
  }

  /// For a request whose handler never ran.
  void abandon(const Error& error) {
    reject({.message = error.message});
    note_return();
  }

  bool has_returned() const { return returned_; }
  std::optional<std::string> take_answer() {
    return answered_ ? std::optional(std::move(payload_)) : std::nullopt;
  }
  /// These two only after the answer has been taken.
  Value::List take_displays() { return std::move(displays_); }
  std::optional<CallWatcher::Answer> take_seen() { return std::move(seen_); }

 private:
  void note_return() {
    const std::lock_guard lock(mutex_);
    returned_ = true;
    if (std::exchange(stuck_, false)) {
      inbox_->stuck().bytes -= bytes;
      --inbox_->stuck().calls;
    }
  }

  void answer(std::string payload, std::optional<CallWatcher::Answer> seen,
              Value::List displays = {}) {
    // Destroyed after the lock is released, since that may run the embedder's code.
    std::function<void()> unused;
    {
      const std::lock_guard lock(mutex_);
      if (answered_ || cancelled_) {
        return;
      }
      payload_ = std::move(payload);
      displays_ = std::move(displays);
      seen_ = std::move(seen);
      answered_ = true;
      unused.swap(on_cancel_);
    }
    inbox_->raise();
  }

  std::shared_ptr<Inbox> inbox_;
  std::uint64_t max_message_;
  std::mutex mutex_;
  std::string payload_;
  Value::List displays_;
  std::optional<CallWatcher::Answer> seen_;
  std::function<void()> on_cancel_;
  bool stuck_ = false;
  std::atomic<bool> answered_ = false;
  std::atomic<bool> cancelled_ = false;
  std::atomic<bool> returned_ = false;
};

OpenCalls::OpenCalls(std::shared_ptr<Inbox> inbox, std::uint64_t max_message, Libraries libraries)
    : inbox_(std::move(inbox)), max_message_(max_message), libraries_(libraries) {}

std::function<void()> OpenCalls::open(std::uint32_t id, Action action, std::size_t bytes,
                                      bool is_watched) {
  const auto request = std::make_shared<Request>(inbox_, max_message_);
  request->id = id;
  request->bytes = bytes;
  request->is_blocking_tool = is_blocking_tool(action);
  request->is_watched = is_watched;
  request->is_tool = action.arguments != nullptr;
  request->adapt = std::move(action.adapt);
  request->libraries = libraries_;
  request->has_effect = action.effect.has_value();
  requests_.push_back(request);
  bytes_ += bytes;
  return [request, action = std::move(action)] { Request::perform(request, action); };
}

void OpenCalls::abandon_last(const Error& error) { requests_.back()->abandon(error); }

std::vector<OpenCalls::Answer> OpenCalls::collect() {
  std::vector<Answer> answers;
  std::erase_if(requests_, [&](const std::shared_ptr<Request>& request) {
    if (auto payload = request->closed ? std::nullopt : request->take_answer()) {
      answers.push_back({request->id, *std::move(payload), request->has_effect,
                         request->take_displays(), request->take_seen()});
      request->closed = true;
    }
    const bool finished = request->closed && request->has_returned();
    bytes_ -= finished ? request->bytes : 0;
    return finished;
  });
  return answers;
}

void OpenCalls::cancel(std::uint32_t id) {
  for (const auto& request : requests_) {
    if (request->id == id && !request->closed) {
      request->cancel();
    }
  }
  inbox_->raise();
}

void OpenCalls::cancel_all() {
  for (const auto& request : std::exchange(requests_, {})) {
    request->leave_behind();
  }
  bytes_ = 0;
}

bool OpenCalls::is_waiting_for(std::uint32_t id) const {
  return std::ranges::any_of(
      requests_, [&](const auto& request) { return request->id == id && !request->closed; });
}

std::vector<std::uint32_t> OpenCalls::unanswered() const {
  std::vector<std::uint32_t> ids;
  for (const auto& request : requests_) {
    if (!request->closed) {
      ids.push_back(request->id);
    }
  }
  return ids;
}

bool OpenCalls::is_blocking_tool(const Action& action) {
  return action.blocking && action.effect && action.effect->kind == "tool";
}

bool OpenCalls::is_serving(const Inbox& inbox) { return served_by_this_thread == &inbox; }

}  // namespace cloche
