#include "service/client_session.h"

#include <algorithm>

#include "base/contained.h"
#include "base/errors.h"
#include "policy/traits.h"

namespace cloche::service {
namespace {

/// For a client to come back for the answer that its connection has lost.
constexpr Duration kTimeToReconnect = std::chrono::minutes(1);

}  // namespace

Expected<void> ClientSession::mark_kept() {
  is_kept_ = true;
  return store_answer();
}

Duration ClientSession::patience() const {
  const Caps& caps = registry_.caps();
  const std::shared_ptr<Session> live = session();
  if (!live || !is_kept_) {
    return caps.idle_timeout;
  }
  const TierTraits& tier = traits_of(live->options().tier);
  if (!tier.is_native) {
    return std::min(kTimeToReconnect, caps.idle_timeout);
  }
  // Such a call lives in its process alone, and a person may take long to answer.
  const bool holds_call = !tier.saves_memory && live->pending();
  return holds_call ? std::max(caps.max_timeout, caps.idle_timeout) : caps.idle_timeout;
}

void ClientSession::let_go() {
  if (const auto live = session(); live && is_kept_ && !traits_of(live->options().tier).is_native) {
    end_if_idle_for({});
  }
}

bool ClientSession::needs_tending() const {
  const std::optional<Clock::time_point> since = idle_since();
  return since && Clock::now() - *since >= patience();
}

void ClientSession::retire() {
  // A kept session's cell does not end with its connection, so it is stopped here.
  if (is_kept_) {
    end();
  } else {
    HostedSession::retire();
  }
}

Expected<Value> ClientSession::run_known_as(const std::string& token,
                                            const std::function<Expected<Value>()>& call) {
  std::unique_lock lock(mutex_);
  if (!calls_.try_emplace(token).second) {
    return fail("a call with the token ", quote(token), " has been made; ask for its `outcome`");
  }
  lock.unlock();
  Expected<Value> outcome = contained(call);
  // What there is no memory to remember is unknown to a client that asks.
  const Expected<void> remembered = contained([&] {
    Expected<Value> copy = outcome;
    const std::lock_guard held(mutex_);
    std::erase_if(calls_, [](const auto& entry) { return entry.second.has_value(); });
    calls_[token] = std::move(copy);
  });
  if (!remembered) {
    lock.lock();
    calls_.erase(token);
    lock.unlock();
  }
  call_ended_.notify_all();
  return outcome;
}

Expected<Value> ClientSession::outcome_of(const std::string& token) {
  std::unique_lock lock(mutex_);
  call_ended_.wait(lock, [&] { return !calls_.contains(token) || calls_.at(token); });
  if (!calls_.contains(token)) {
    return Error{
        "the connection or the server was lost during this call, so its outcome is unknown. It has "
        "not been run again; look at the session before you repeat it",
        ECONNRESET};
  }
  return *calls_.at(token);
}

}  // namespace cloche::service
