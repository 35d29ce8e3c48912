// A session of one of Cloche's own SDKs, which can outlast its connection.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "service/hosted_session.h"

namespace cloche::service {

/// Once it is kept, its state is in the store, and its end here is only the end of its process.
class ClientSession final : public HostedSession {
 public:
  /// `asked` is the JSON of the options that its client has asked for.
  ClientSession(Registry& registry, std::string id, Value asked)
      : HostedSession(registry, std::move(id)), asked_(std::move(asked)) {}

  const Value& asked() const { return asked_; }
  bool is_kept() const { return is_kept_; }
  /// For one whose session is in the store.
  Expected<void> mark_kept();
  /// Its client has said that it is done for now. Unless the session may have processes at work, or
  /// another client, it ends.
  void let_go();

  /// Runs a call to which its client has given a `token`, and remembers how the latest one ended.
  Expected<Value> run_known_as(const std::string& token,
                               const std::function<Expected<Value>()>& call);
  /// For a client that has lost the answer. It waits if that call still runs.
  Expected<Value> outcome_of(const std::string& token);

  bool needs_tending() const override;
  bool is_slow_to_retire() const override { return is_kept_; }
  void tend() override { end_if_idle_for(patience()); }
  void retire() override;

 private:
  /// How long it lives with no connection.
  Duration patience() const;

  const Value asked_;
  std::atomic<bool> is_kept_ = false;
  /// `mutex_` guards these. A call that is running has no outcome.
  std::map<std::string, std::optional<Expected<Value>>> calls_;
  std::condition_variable call_ended_;
};

}  // namespace cloche::service
