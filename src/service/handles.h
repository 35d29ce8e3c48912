// Sessions that outlive requests: a client holds a handle to one, and has it for a turn at a time.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cloche/session.h"
#include "policy/offer.h"
#include "service/hosted_session.h"

namespace cloche::service {

class Handles;

/// Stored sessions of other names are out of a handle's reach.
bool is_handle(std::string_view name);

/// The use of one session. While it lives, no other request has that session.
class Lease {
 public:
  const std::string& handle() const;
  Session& session() const { return *session_; }
  const Options& options() const { return session_->options(); }
  /// Whether `cloche sessions` can see it.
  bool is_stored() const { return !options().name.empty(); }

  /// Goes on if the pending call has an answer; else the result is `kPaused` again.
  Expected<Result> resume(const RunOptions& call);

  /// Output from before a pause that no result has carried yet.
  Result& unreported();

  /// The call that waits now, which another process may have moved a stored session on to.
  Expected<std::optional<Pending>> question() const;
  /// Answers the call with this id. It does nothing if that call no longer waits, or has an answer.
  Expected<void> answer(const std::string& id, bool approve);

 private:
  friend class Handles;
  struct Entry;
  Lease(std::shared_ptr<Entry> entry, Hosted::Use use, std::unique_lock<std::timed_mutex> turn);

  std::shared_ptr<Entry> entry_;
  Hosted::Use use_;
  /// Null until the session has opened.
  std::shared_ptr<Session> session_;
  std::unique_lock<std::timed_mutex> turn_;
};

/// Any thread may call any method. Beyond the registry's caps, the session that has been unused for
/// longest ends. A stored session that is paused stays in the store, and comes back on use.
class Handles {
 public:
  /// The same object for as long as the tools are the same.
  using Tools = std::shared_ptr<const std::vector<Tool>>;
  struct Setup {
    Offer offer;
    /// Sessions go in the store where their tier can, so that a pause can outlast this process.
    bool stores_sessions = false;

    /// Finds what would let code answer its own approvals.
    Expected<void> check_hidden() const;
  };

  /// `registry` must outlive it.
  Handles(Setup setup, Registry& registry);
  /// No lease may outlive it.
  ~Handles();

  const Offer& offer() const { return setup_.offer; }
  Expected<Lease> create(std::optional<Language> language, std::optional<Tier> tier,
                         const Tools& tools);
  /// Waits for the session's turn, unless `give_up`, and brings its tools up to date.
  Expected<Lease> find(const std::string& handle, const Tools& tools,
                       const std::function<bool()>& give_up);
  /// Whether this server has that session open.
  bool has(const std::string& handle) const;

 private:
  friend struct Lease::Entry;
  using Entry = Lease::Entry;

  /// `lock` is released while the session opens.
  Expected<Lease> open(const std::string& handle, Options options, const Tools& tools,
                       std::unique_lock<std::mutex>& lock);
  /// These three need the lock.
  Expected<std::shared_ptr<void>> make_room(const Options& options);
  bool end_longest_unused();
  bool end_if_idle_for(Entry& entry, Duration time) const;

  Expected<Options> options_of_stored(const std::string& handle) const;
  /// Removes the stored sessions of any server that are of no more use, and `ended` unless it is
  /// paused. One that is in use is skipped. A failure is logged.
  void clean_store(std::string_view ended = {}) const;

  const Setup setup_;
  Registry& registry_;
  /// Held while a session ends and its stored copy goes, so that nobody opens that copy meanwhile.
  /// It comes before the registry's lock.
  std::mutex mutex_;
};

}  // namespace cloche::service
