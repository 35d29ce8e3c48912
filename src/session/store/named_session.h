#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "session/call/call.h"
#include "session/guest.h"
#include "session/store/file_journal.h"
#include "session/store/store.h"

namespace cloche {

/// Keeps a session and its entry in the store the same, while other processes use that entry too.
/// Between turns it holds no descriptor, unless it is `held`.
///
/// A native guest costs too much to save after each call. So from a call until its next whole save,
/// the session is held: it keeps the lock, and stores only the files that change.
class NamedSession final : public CallRecorder {
 public:
  /// Sets the language and tier of `options` to the stored session's, if there is one. With
  /// `restored`, it stores that state under the name, which must be free.
  static Expected<std::unique_ptr<NamedSession>> open(Options& options,
                                                      std::optional<SessionState>& restored);

  /// For a `guest` that has had no name: locks the name in `options`, which must be free. Nothing
  /// is stored yet.
  static Expected<std::unique_ptr<NamedSession>> claim(const Options& options, Guest& guest);

  /// Whether the session is stored and another has the lock. If so, `guest` is given the pause that
  /// the session may be in, which is only to be looked at: the next lock loads it again.
  Expected<bool> look_if_busy(Guest& guest);

  /// Waits until no other process uses the session, and gives `guest` any newer state. `patience`
  /// also holds for each wait for the store until `unlock`.
  Expected<void> lock(Guest& guest, Patience patience);
  void unlock();
  /// The guest's state may differ from the stored one, and the stored one counts.
  bool is_stale() const { return stale_; }

  bool is_held() const { return held_; }
  /// For a session that is held: whether another waits for the lock.
  bool is_wanted() const { return lock_->is_wanted(); }
  FileJournal& journal() { return journal_; }

  // These need the lock.

  Expected<void> hold();
  /// For a session that is held, and whose journal has caught up: stores all else that is new but
  /// the guest. `ran_code` says that the guest's stored variables are now out of date.
  Expected<void> acknowledge_without_guest(bool ran_code);
  /// Saves a native guest and stores it. Unless it `goes_on`, it sleeps. Unless it `stays_held`,
  /// the lock goes with this turn.
  Expected<void> save_whole(bool goes_on, bool stays_held);

  /// From now on, waits for the store may last until `timeout` has passed.
  void allow(Duration timeout);
  /// What a person has answered to the pending call.
  const std::optional<Store::Decision>& decision() const { return decision_; }
  /// For effects that need no writing ahead. They are stored with the next state.
  void note_effects(const std::vector<Effect>& effects);
  bool is_stored() const { return !cursor_.revision.empty(); }
  /// Stores a session that has done nothing yet.
  Expected<void> save_fresh();
  /// Stores the state of a wasm guest, or of a native one that has died. After an error, the next
  /// lock loads the stored one.
  Expected<void> acknowledge();

  void reach_call() override;
  Expected<void> record(const Effect* effect) override;
  bool can_pause() const override { return guest_->state().history.complete; }

 private:
  /// The log of the running call, and how much of the journal is stored with it.
  struct Logged {
    CallLog log;
    std::size_t events;
    std::size_t frames;
    /// False: what is stored is the session from before the call.
    bool has_run;
  };

  NamedSession(const Options& options, Store store);
  Expected<void> save(SessionState& state, std::size_t event_bytes);
  /// The same within a call, whose further progress can then be logged.
  Expected<void> save_and_log(SessionState& state, std::size_t event_bytes);
  Expected<void> log(const CallLog::Entry& entry);
  Expected<void> record_run(CallLog::Entry entry);
  /// For a call that cannot go on after its host's death.
  Expected<void> record_effect_alone(const CallLog::Entry& entry);

  std::string name_;
  /// Only its language, tier and state folder are set.
  Options place_;
  Store store_;
  std::optional<QueuedLock> lock_;
  Patience patience_;
  Guest* guest_ = nullptr;
  Store::Cursor cursor_;
  std::optional<Logged> logged_;
  bool stale_ = false;
  bool held_ = false;
  /// The store has changes that the guest's state lacks, and the guest is gone.
  bool must_reload_ = false;
  /// What is stored has an unfinished run, or a log.
  bool stored_within_call_ = false;
  FileJournal journal_{store_, name_};
  std::optional<Store::Decision> decision_;
  std::size_t events_at_call_ = 0;
  /// The last effect was a write to a mount.
  bool is_writing_ = false;
};

}  // namespace cloche
