// The sessions that models hold handles to.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cloche/session.h"
#include "doors/mcp/catalog.h"
#include "doors/mcp/policy.h"

namespace cloche::mcp {

/// A call that waits for a person.
struct Question {
  Pending call;
  /// Random, and of this one call alone.
  std::string token;
};

/// The use of one session. While it lives, no other request has that session.
class Lease {
 public:
  const std::string& handle() const;
  const Options& options() const;
  /// Whether `cloche sessions` can see it.
  bool is_stored() const { return !options().name.empty(); }

  Expected<Result> run(std::string_view code, const RunOptions& call);
  /// Goes on if the pending call has an answer; else the result is `kPaused` again.
  Expected<Result> resume(const RunOptions& call);

  /// Output from before a pause that no result has carried yet.
  Result& unreported();

  /// Nothing if no call waits.
  Expected<std::optional<Question>> question() const;
  /// Does nothing if that question is no longer open: the first answer counts.
  Expected<void> answer(const std::string& token, bool approve);

 private:
  friend class Sessions;
  struct Entry;
  Lease(std::shared_ptr<Entry> entry, std::unique_lock<std::timed_mutex> turn);

  std::shared_ptr<Entry> entry_;
  std::unique_lock<std::timed_mutex> turn_;
};

/// Any thread may call any method. Beyond the policy's number, the session that has been unused for
/// longest ends. A stored session that is paused stays in the store, and comes back on use.
class Sessions {
 public:
  explicit Sessions(const Policy& policy);
  /// No lease may outlive it.
  ~Sessions();

  Expected<Lease> create(Language language, std::optional<Tier> tier,
                         const std::shared_ptr<const Inventory>& inventory);
  /// Waits for the session's turn, and brings its tools up to date.
  Expected<Lease> find(const std::string& handle, const std::shared_ptr<const Inventory>& inventory,
                       const GiveUp& give_up);
  /// Ends those that have not been used for this long. Call it often.
  void end_idle(Duration idle);

 private:
  using Entry = Lease::Entry;
  /// These three need the lock. A new entry has no session yet.
  Expected<std::shared_ptr<Entry>> add(const std::string& handle, const Options& options);
  bool end_longest_unused();
  std::shared_ptr<Entry> look_up(const std::string& handle);

  Expected<void> open(const std::shared_ptr<Entry>& entry, Options options,
                      const std::shared_ptr<const Inventory>& inventory);
  Expected<Options> options_of_stored(const std::string& handle) const;
  void end(Entry& entry) const;

  const Policy& policy_;
  std::mutex mutex_;
  /// The last used comes first.
  std::list<std::shared_ptr<Entry>> entries_;
};

}  // namespace cloche::mcp
