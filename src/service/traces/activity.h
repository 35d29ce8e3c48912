// What a door is doing for one request, as traces and metrics see it.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "http/message.h"
#include "service/traces/span.h"
#include "session/call/watcher.h"

namespace cloche::service::traces {

/// A request's span, which ends with its last owner. One thread at a time may use it. Nothing that
/// is given to it may be code, a key, a token, a path or a query.
class Activity {
 public:
  Activity(std::string name, const std::optional<Context>& parent);
  Activity(const Activity&) = delete;
  ~Activity();

  /// `end_http` names it.
  static std::shared_ptr<Activity> of_http(const HttpRequest& request);
  /// For a JSON-RPC request. If it names no parent, it is part of the HTTP request that carries it,
  /// unless that is a socket which may carry many and has joined no trace.
  static std::shared_ptr<Activity> of_method(std::string_view method, std::string_view parent,
                                             std::string_view state);
  /// That of the innermost `Acting` on this thread, or null.
  static std::shared_ptr<Activity> current();

  /// Nothing unless traces are on.
  std::optional<Context> context() const;
  /// `route` is a constant. Status 0 means that the client left before an answer.
  void end_http(std::string_view method, std::string_view route, int status);
  void set(std::string_view key, Value value);
  void fail(std::string type) { span_.error = std::move(type); }
  /// It is to have no span.
  void discard() { span_.context.is_sampled = false; }

 private:
  Span span_;
  bool is_socket_ = false;
};

/// While it lives, this thread works for `activity`, if that is not null. Each cell and command
/// that it runs, and each of their tool calls and HTTP requests, gets a span and is counted.
class Acting final : private CallWatcher {
 public:
  explicit Acting(std::shared_ptr<Activity> activity);
  Acting(const Acting&) = delete;
  ~Acting() override;

 private:
  friend class Activity;
  void call_started(const Start& start) override;
  void request_ended(const Request& request, const Answer& answer) override;
  void call_ended(const Expected<Result>& result) override;

  struct Running {
    Span span;
    std::string tenant;
    Tier tier;
  };

  const std::shared_ptr<Activity> activity_;
  Acting* const outer_;
  std::optional<WatchCalls> watch_;
  std::optional<Running> call_;
};

}  // namespace cloche::service::traces
