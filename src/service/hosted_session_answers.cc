// How a person's answer gets to a session whose program is elsewhere.
#include <utility>

#include "service/hosted_session.h"
#include "session/store/store.h"

namespace cloche::service {
namespace {

Error no_longer_waits(const std::string& call) {
  return refusal(ErrorKind::kConflict, "the call ", quote(call),
                 " does not wait for an answer; it may have been answered already");
}

}  // namespace

Expected<std::optional<Question>> stored_question(const Options& options, const std::string& name) {
  const Store store = CLOCHE_TAKE(Store::of(options));
  const std::optional<Store::Summary> summary = CLOCHE_TAKE(store.find(name));
  if (!summary || summary->status != "paused") {
    return std::nullopt;
  }
  Store::Cursor cursor;
  SessionState state = CLOCHE_TAKE(store.load(name, cursor));
  if (!state.run || !state.run->gate) {
    return std::nullopt;
  }
  Question question{std::move(state.run->gate->pending)};
  // Otherwise the decision was about an earlier call.
  if (summary->decision && summary->revision == cursor.revision) {
    question.answer = {summary->decision->approved, summary->decision->reason};
  }
  return question;
}

Expected<void> answer_stored(const Options& options, const std::string& name,
                             const std::string& call, const Answer& answer) {
  const std::optional<Question> question = CLOCHE_TAKE(stored_question(options, name));
  if (!question || question->call.id != call || question->answer) {
    return no_longer_waits(call);
  }
  return CLOCHE_TAKE(Store::of(options)).decide(name, call, answer.approve, answer.reason);
}

Expected<std::optional<Question>> HostedSession::question() const {
  const std::shared_ptr<Session> live = session();
  if (live && !live->options().name.empty()) {
    return stored_question(live->options(), live->options().name);
  }
  std::optional<Pending> call = live ? live->pending() : std::nullopt;
  if (!call) {
    return std::nullopt;
  }
  const std::lock_guard lock(mutex_);
  const bool is_answered = answer_ && answer_->first == call->id;
  return Question{*std::move(call), is_answered ? std::optional(answer_->second) : std::nullopt};
}

Expected<void> HostedSession::answer(const std::string& call, const Answer& answer) {
  const std::shared_ptr<Session> live = session();
  if (live && !live->options().name.empty()) {
    return answer_stored(live->options(), live->options().name, call, answer);
  }
  const std::optional<Pending> waiting = live ? live->pending() : std::nullopt;
  const std::lock_guard lock(mutex_);
  if (!waiting || waiting->id != call || (answer_ && answer_->first == call)) {
    return no_longer_waits(call);
  }
  answer_ = {call, answer};
  return {};
}

Expected<void> HostedSession::store_answer() {
  std::unique_lock lock(mutex_);
  const auto given = std::exchange(answer_, std::nullopt);
  lock.unlock();
  const Expected<void> stored = given ? answer(given->first, given->second) : Expected<void>();
  return stored || stored.error().kind == ErrorKind::kConflict ? Expected<void>() : stored;
}

Expected<Result> HostedSession::resume(Session& session, std::optional<bool> approve,
                                       RunOptions call) {
  std::unique_lock lock(mutex_);
  // It stays, so that the call is not asked about again while it runs.
  const auto given = answer_;
  lock.unlock();
  const std::optional<Pending> waiting = given ? session.pending() : std::nullopt;
  if (waiting && waiting->id == given->first && (call.call.empty() || call.call == waiting->id)) {
    const Answer& answer = given->second;
    const bool is_overruled = answer.approve && approve == false;
    // It is about the first call alone.
    call.all = call.all && (is_overruled || approve == answer.approve);
    call.call = waiting->id;
    if (!is_overruled) {
      approve = answer.approve;
      call.reason = answer.reason.empty() ? call.reason : answer.reason;
      call.by = answer.by;
    }
  }
  return session.resume(approve, call);
}

}  // namespace cloche::service
