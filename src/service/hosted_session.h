// A server's session, from before it has opened until it ends.
#pragma once

#include <memory>
#include <string>

#include "cloche/session.h"
#include "service/moment.h"
#include "service/registry.h"
#include "session/computer_requests.h"

namespace cloche::service {

/// What a person has said to a call that waits for approval.
struct Answer {
  bool approve = false;
  std::string reason = {};
  /// Who they are.
  std::string by = {};
};

/// A call that waits for approval, and the answer that its program has yet to take.
struct Question {
  Pending call;
  std::optional<Answer> answer = {};
};

/// The same for the session of this name, in the store of `options`.
Expected<std::optional<Question>> stored_question(const Options& options, const std::string& name);
/// It is `kConflict` if that call does not wait, or has an answer.
Expected<void> answer_stored(const Options& options, const std::string& name,
                             const std::string& call, const Answer& answer);

/// The registry ends it when it has been idle for too long, and as the server stops. One that is in
/// use is for its door to end.
class HostedSession : public Hosted {
 public:
  /// `registry` must outlive it.
  HostedSession(Registry& registry, std::string id) : Hosted(std::move(id)), registry_(registry) {}

  /// `reservation` is kept until the session has ended. If it has ended already, both are dropped.
  void fill(Session session, std::shared_ptr<void> reservation);
  /// Null until `fill`, and after the end.
  std::shared_ptr<Session> session() const;
  /// Its processes, forwards and streams, which end with it.
  ComputerRequests& computer() { return computer_; }
  /// Null after the end.
  Use use();
  /// Nothing while it is in use.
  std::optional<Clock::time_point> idle_since() const;

  Moment started() const { return started_; }

  /// The call that waits now, which another process may have moved a stored session on to.
  Expected<std::optional<Question>> question() const;
  /// Records an answer for the next `resume`. It is `kConflict` as `answer_stored` is.
  Expected<void> answer(const std::string& call, const Answer& answer);
  /// `Session::resume`, with the answer that has been recorded. Where two differ, the no wins.
  Expected<Result> resume(Session& session, std::optional<bool> approve, RunOptions call);

  /// Ends the session now, or as soon as it is given.
  void end();
  /// False if it has not been idle for that long, or has ended.
  bool end_if_idle_for(Duration time);

  bool needs_tending() const override;
  void tend() override { end_if_idle_for(registry_.caps().idle_timeout); }
  void retire() override { end_if_idle_for({}); }

 protected:
  /// Puts an answer that was given before the session had a name where it now belongs.
  Expected<void> store_answer();

  Registry& registry_;

 private:
  const Moment started_ = now();
  /// The id of a call, and its answer. The store keeps a stored session's.
  std::optional<std::pair<std::string, Answer>> answer_;
  std::shared_ptr<void> reservation_;
  std::shared_ptr<Session> session_;
  ComputerRequests computer_;
};

}  // namespace cloche::service
