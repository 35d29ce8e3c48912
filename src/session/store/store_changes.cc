// The half of `Store` that writes.
#include <unistd.h>

#include <array>
#include <ctime>

#include "base/compression.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "session/store/snapshot.h"
#include "session/store/store.h"

namespace cloche {
namespace {

/// A decision goes with its gate, in the same step that records the approved call's start.
constexpr const char* kSaveSession =
    "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, NULL, ?6, ?6, ?7, ?8) ON CONFLICT (name) DO "
    "UPDATE SET status = ?3, revision = ?4, decision = CASE WHEN gate = ?5 THEN decision END, "
    "gate = ?5, updated = ?6, description = ?7";

/// What a save does to one of a state's large parts.
struct PartChange {
  std::string_view content;
  /// How much of it is stored already. With nothing, the stored pieces are another part's, and go.
  std::optional<std::size_t> kept;
  /// The rest, compressed, by position.
  std::vector<std::pair<std::size_t, Value>> pieces = {};

  /// `content` begins at `position` of the whole part.
  Expected<void> compress_rest(std::size_t largest_piece, std::size_t position = 0) {
    for (std::size_t at = kept.value_or(0); at < content.size(); at += largest_piece) {
      std::string piece = CLOCHE_TAKE(compress(content.substr(at, largest_piece)));
      pieces.emplace_back(position + at, Value::Bytes{std::move(piece)});
    }
    return {};
  }
};

std::string_view status_of(const SessionState& state) {
  if (!state.run) {
    return "idle";
  }
  return state.run->gate ? "paused" : "running";
}

template <typename T>
bool is_same(const std::weak_ptr<T>& stored, const std::shared_ptr<T>& current) {
  return !stored.owner_before(current) && !current.owner_before(stored);
}

PartChange change_of(const std::shared_ptr<const std::string>& machine,
                     const std::weak_ptr<const std::string>& stored) {
  const std::string_view content = machine ? std::string_view(*machine) : "";
  return {content, is_same(stored, machine) ? std::optional(content.size()) : std::nullopt};
}

Expected<void> write_part(Database& database, const std::string& name, std::size_t kind,
                          const PartChange& part) {
  if (!part.kept) {
    CLOCHE_TRY(database.query("DELETE FROM pieces WHERE session = ? AND kind = ?", {name, kind}));
  }
  for (const auto& [position, piece] : part.pieces) {
    CLOCHE_TRY(
        database.query("INSERT INTO pieces VALUES (?, ?, ?, ?)", {name, kind, position, piece}));
  }
  return {};
}

}  // namespace

Expected<void> Store::save(const std::string& name, const SessionState& state,
                           std::size_t event_bytes, Cursor& cursor) const {
  return save_as(random_hex(16), name, state, event_bytes, cursor);
}

Expected<CallLog> Store::save_with_log(const std::string& name, const SessionState& state,
                                       std::size_t event_bytes, Cursor& cursor) const {
  CLOCHE_TRY(save_as(cat(random_hex(16), kWithLog), name, state, event_bytes, cursor));
  return CallLog::start(log_path(name), cursor.revision);
}

Expected<void> Store::save_as(std::string revision, const std::string& name,
                              const SessionState& state, std::size_t event_bytes,
                              Cursor& cursor) const {
  const wasm::History& history = state.history;
  const bool same_checkpoint =
      !cursor.revision.empty() && is_same(cursor.checkpoint, history.checkpoint);
  const bool same_journal = same_checkpoint && cursor.generation == history.generation;
  const auto kept_if = [](bool same, std::size_t size) {
    return same ? std::optional(size) : std::nullopt;
  };
  const std::string_view patches =
      history.checkpoint ? std::string_view(history.checkpoint->patches) : "";
  const bool same_machine =
      !cursor.revision.empty() && is_same(cursor.machine, state.machine.packed);
  std::array<PartChange, kPieceKinds> parts{{
      {patches, kept_if(same_checkpoint, patches.size())},
      {std::string_view(history.events).substr(0, event_bytes),
       kept_if(same_journal, cursor.events)},
      {history.frames, kept_if(same_journal, cursor.frames)},
      change_of(state.machine.packed, cursor.machine),
      change_of(state.run ? state.run->machine.packed : nullptr, cursor.paused_machine),
      {state.changes, kept_if(same_machine, state.changes.size())},
  }};
  // Compressing comes before the transaction, for which every other session waits.
  std::vector<std::size_t> sizes;
  for (PartChange& part : parts) {
    sizes.push_back(part.content.size());
    CLOCHE_TRY(part.compress_rest(kLargestPiece));
  }
  // The changes grow with no new description.
  sizes.pop_back();
  const Value description = Value::Bytes{CLOCHE_TAKE(compress(write_description(state, sizes)))};
  const Value gate = state.run && state.run->gate ? Value(state.run->gate->pending.id) : Value();
  Cursor next = cursor_at(state, std::move(revision));
  next.events = sizes[kEvents];

  bool is_wasteful = false;
  CLOCHE_TRY(file_.write([&](Database& database) -> Expected<void> {
    CLOCHE_TRY(database.query(kSaveSession,
                              {name, name_of(state.language), status_of(state), next.revision, gate,
                               std::time(nullptr), description, name_of(state.tier)}));
    for (std::size_t kind = 0; kind < parts.size(); ++kind) {
      CLOCHE_TRY(write_part(database, name, kind, parts.at(kind)));
    }
    for (const auto& [effect, time] : cursor.new_effects) {
      CLOCHE_TRY(database.query("INSERT INTO effects VALUES (?, ?, ?, ?)",
                                {name, time, effect.kind, effect.target}));
    }
    is_wasteful = CLOCHE_TAKE(StoreFile::is_wasteful(database));
    return {};
  }));
  cursor = std::move(next);
  // The save stands, whatever becomes of the upkeep. A log that stays is of an old revision.
  ::unlink(log_path(name).c_str());
  if (is_wasteful) {
    static_cast<void>(file_.shrink());
  }
  file_.keep_reserve();
  return {};
}

Expected<void> Store::add_changes(const std::string& name, std::size_t position,
                                  std::string_view changes) const {
  PartChange part{changes, 0};
  CLOCHE_TRY(part.compress_rest(kLargestPiece, position));
  return file_.write([&](Database& database) -> Expected<void> {
    CLOCHE_TRY(database.query("UPDATE sessions SET updated = ? WHERE name = ?",
                              {std::time(nullptr), name}));
    return write_part(database, name, kChanges, part);
  });
}

Expected<void> Store::check_free(const std::string& name) const {
  if (CLOCHE_TAKE(find(name))) {
    return Error{
        cat("there already is a session ", quote(name), "; choose another name, or remove it"),
        EEXIST};
  }
  return {};
}

Expected<void> Store::create(const std::string& name, const SessionState& state) const {
  CLOCHE_TRY(check_free(name));
  Cursor cursor;
  return save(name, state, state.history.events.size(), cursor);
}

Expected<void> Store::remove(const std::string& name) const {
  CLOCHE_TRY(get(name));
  const auto remove_rest = [&](Database& database) -> Expected<void> {
    CLOCHE_TRY(database.query("DELETE FROM sessions WHERE name = ?", {name}));
    return {};
  };
  if (auto removed = file_.write(remove_rest); !removed) {
    if (const int code = removed.error().system_code; code != ENOSPC && code != EDQUOT) {
      return removed;
    }
    file_.spend_reserve();
    CLOCHE_TRY(remove_in_steps(name));
    CLOCHE_TRY(file_.write(remove_rest));
  }
  ::unlink(log_path(name).c_str());
  if (const auto shrunk = file_.shrink(); !shrunk && shrunk.error().system_code == ENOSPC) {
    file_.spend_reserve();
    static_cast<void>(file_.shrink());
  }
  file_.keep_reserve();
  return {};
}

Expected<void> Store::remove_when_free(const std::string& name) const {
  constexpr std::chrono::seconds kTimeToClose{30};
  const QueuedLock held = CLOCHE_TAKE(lock(name, {}, Clock::now() + kTimeToClose));
  return CLOCHE_TAKE(find(name)) ? remove(name) : Expected<void>();
}

Expected<void> Store::remove_in_steps(const std::string& name) const {
  // Each step changes so few pages that their journal fits in the room of the reserve.
  for (bool is_left = true; is_left;) {
    CLOCHE_TRY(file_.write([&](Database& database) -> Expected<void> {
      // What is left of it after a kill must not open as if it were all.
      CLOCHE_TRY(database.query(
          "UPDATE sessions SET description = x'', revision = 'removed' WHERE name = ?", {name}));
      is_left = false;
      for (const char* table : {"pieces", "effects"}) {
        const std::string some = cat("DELETE FROM ", table, " WHERE rowid IN (SELECT rowid FROM ",
                                     table, " WHERE session = ? LIMIT 24) RETURNING 1");
        is_left = is_left || !CLOCHE_TAKE(database.query(some.c_str(), {name})).empty();
      }
      return {};
    }));
  }
  return {};
}

Expected<void> Store::decide(const std::string& name, const std::string& call, bool approve,
                             const std::string& reason) const {
  const Value decision = approve || reason.empty() ? Value(approve ? 1 : 0) : Value::Bytes{reason};
  return file_.write([&](Database& database) -> Expected<void> {
    const auto changed =
        CLOCHE_TAKE(database.query("UPDATE sessions SET decision = ? WHERE name = ? AND gate = ? "
                                   "AND decision IS NULL RETURNING 1",
                                   {decision, name, call}));
    if (changed.empty()) {
      return fail("the pending call of the session ", quote(name), " has been answered already");
    }
    return {};
  });
}

}  // namespace cloche
