#include "service/request_gate.h"

#include <sys/socket.h>

#include <algorithm>
#include <thread>

#include "base/errors.h"

namespace cloche::service {

Expected<std::shared_ptr<void>> RequestGate::enter(int socket) {
  if (const Allowance::Verdict verdict = connections_.take(1);
      verdict == Allowance::Verdict::kOverCap) {
    return Error{"the server has too many connections", EAGAIN};
  } else if (verdict != Allowance::Verdict::kGranted) {
    return over_allowance(verdict, "connections", "--max-connections", "close some");
  }
  std::shared_ptr<void> entered(this, [socket](RequestGate* gate) {
    gate->connections_.give_back(1);
    const std::lock_guard lock(gate->mutex_);
    gate->sockets_.erase(socket);
  });
  CLOCHE_TRY(pace());
  const std::lock_guard lock(mutex_);
  if (is_closed_) {
    return refusal(ErrorKind::kUnauthenticated, "this key has been revoked or changed");
  }
  sockets_.insert(socket);
  return entered;
}

Expected<void> RequestGate::pace() {
  constexpr Clock::duration kSecond = std::chrono::seconds(1);
  if (!rate_) {
    return {};
  }
  std::unique_lock lock(mutex_);
  const Clock::time_point now = Clock::now();
  const Clock::time_point turn = std::max(next_turn_, now - kSecond) + kSecond / *rate_;
  if (turn > now + kSecond) {
    return Error{cat("this key may make ", *rate_, *rate_ == 1 ? " request" : " requests",
                     " a second (--rate of `cloche keys create`); slow down"),
                 EAGAIN};
  }
  next_turn_ = turn;
  lock.unlock();
  // To refuse at once would let a client that only tries again take all the more CPU.
  std::this_thread::sleep_until(turn);
  return {};
}

void RequestGate::close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (const int socket : sockets_) {
    ::shutdown(socket, SHUT_RDWR);
  }
}

}  // namespace cloche::service
