#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/queued_lock.h"
#include "session/state.h"
#include "session/store/call_log.h"
#include "session/store/store_file.h"

namespace cloche {

/// The named sessions of one state folder. Any number of processes may use it at once.
/// store.cc reads it, and store_changes.cc writes it.
class Store {
 public:
  /// A person's answer to a pending call.
  struct Decision {
    bool approved = false;
    /// Why it was refused, if they said.
    std::string reason = {};
  };

  struct Summary {
    std::string name;
    std::string language;
    /// "idle", "paused", or "running" (which it stays if its host dies).
    std::string status;
    /// Changes with every save.
    std::string revision;
    /// The answer to the pending call, once a person has given it.
    std::optional<Decision> decision;
    /// In seconds since 1970.
    std::int64_t created = 0;
    std::int64_t updated = 0;
    std::string tier;
  };

  /// How much of a state is in the database, so that the next save adds only what is new.
  struct Cursor {
    std::string revision;
    std::weak_ptr<const wasm::Checkpoint> checkpoint;
    std::uint64_t generation = 0;
    std::size_t events = 0;
    std::size_t frames = 0;
    std::weak_ptr<const std::string> machine;
    std::weak_ptr<const std::string> paused_machine;
    /// Effects that the database lacks. The next save stores them.
    std::vector<PastEffect> new_effects = {};
  };

  static Expected<Store> open(const std::string& state_dir);
  /// The one of the tenant in `options`.
  static Expected<Store> of(const Options& options);
  static Expected<void> check_name(const std::string& name);
  /// An error with code EEXIST if the name is taken.
  Expected<void> check_free(const std::string& name) const;
  /// What its file takes.
  std::uint64_t bytes() const { return file_.bytes(); }
  /// For the waits for the database, from now on.
  void set_patience(Patience patience) { file_.set_patience(std::move(patience)); }

  /// Keeps other users from running, saving or removing the session. They get it in turn. An error
  /// with code ECANCELED if `give_up`, which may be null, says so while it waits, and with
  /// ETIMEDOUT at the deadline.
  Expected<QueuedLock> lock(const std::string& name, const std::function<bool()>& give_up,
                            Clock::time_point deadline = Clock::time_point::max()) const;

  Expected<std::vector<Summary>> list() const;
  /// Nothing only if the store has no trace of such a session. A trace is an error.
  Expected<std::optional<Summary>> find(const std::string& name) const;
  /// An error if there is no such session.
  Expected<Summary> get(const std::string& name) const;
  /// With all that the log of a running call adds to it.
  Expected<SessionState> load(const std::string& name, Cursor& cursor) const;
  Expected<SessionState> load(const std::string& name) const {
    Cursor unused;
    return load(name, unused);
  }
  Expected<std::vector<PastEffect>> effects(const std::string& name) const;

  /// These three need the lock. Each is whole and on disk when it returns, or has not happened.
  /// The state must be storable. `save` stores the journal's events up to `event_bytes`.
  Expected<void> save(const std::string& name, const SessionState& state, std::size_t event_bytes,
                      Cursor& cursor) const;
  /// An error if the name is taken.
  Expected<void> create(const std::string& name, const SessionState& state) const;
  /// It gives the space back, and works on a full disk too. There it takes several steps, after the
  /// first of which the session can only be removed.
  Expected<void> remove(const std::string& name) const;

  /// `remove` for one that has just been closed, whose last save it waits for. It takes the lock
  /// itself, and one that is absent is no error.
  Expected<void> remove_when_free(const std::string& name) const;

  /// `save` within a call. The log takes that call's progress until the next save, for as long as
  /// the lock is held.
  Expected<CallLog> save_with_log(const std::string& name, const SessionState& state,
                                  std::size_t event_bytes, Cursor& cursor) const;

  /// Appends to the `changes` of a native session, of which `position` bytes are stored. It needs
  /// the lock, and may come beside a save that keeps the session's machine.
  Expected<void> add_changes(const std::string& name, std::size_t position,
                             std::string_view changes) const;

  /// Records a person's answer to the pending call with this id. Each call takes one answer.
  Expected<void> decide(const std::string& name, const std::string& call, bool approve,
                        const std::string& reason = {}) const;

 private:
  enum PieceKind : std::uint8_t {
    kPatches,
    kEvents,
    kFrames,
    kMachine,
    kPausedMachine,
    kChanges,
    kPieceKinds
  };
  static constexpr std::size_t kLargestPiece = 4 << 20;
  /// Ends a revision that has a log. Without that, nobody can tell how far its call had come.
  static constexpr std::string_view kWithLog = "+log";

  explicit Store(std::string folder) : file_(std::move(folder)) {}
  /// All of `state` is stored with `revision`.
  static Cursor cursor_at(const SessionState& state, std::string revision);
  Expected<std::optional<Summary>> find(Database& database, const std::string& name) const;
  Error no_such_session(const std::string& name) const;
  std::string log_path(const std::string& name) const;
  /// Empty if there is none.
  Expected<std::string> read_log(const std::string& name) const;
  Expected<void> save_as(std::string revision, const std::string& name, const SessionState& state,
                         std::size_t event_bytes, Cursor& cursor) const;
  Expected<void> remove_in_steps(const std::string& name) const;

  StoreFile file_;
};

}  // namespace cloche
