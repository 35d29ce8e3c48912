#include "session/store/store.h"

#include <array>

#include "base/compression.h"
#include "base/crypto.h"
#include "base/errors.h"
#include "base/paths.h"
#include "policy/tenant_folder.h"
#include "session/store/snapshot.h"

namespace cloche {
namespace {

constexpr std::size_t kLargestStoredDescription = 1 << 30;
constexpr std::size_t kLongestName = 200;
constexpr std::string_view kSelectSummaries =
    "SELECT name, language, status, revision, decision, created, updated, tier FROM sessions ";

/// The column holds 1 for a yes, and for a no either 0 or the bytes of its reason.
std::optional<Store::Decision> decision_in(const Value& column) {
  if (const auto* reason = column.get<Value::Bytes>()) {
    return Store::Decision{false, reason->data};
  }
  return column.is_null() ? std::nullopt : std::optional(Store::Decision{column.integer() == 1});
}

Store::Summary summary_in(const Database::Row& row) {
  const auto text = [&](std::size_t column) { return std::string(row[column].text()); };
  return {text(0),          text(1),          text(2), text(3), decision_in(row[4]),
          row[5].integer(), row[6].integer(), text(7)};
}

}  // namespace

Expected<void> Store::check_name(const std::string& name) {
  if (name.empty() || name.size() > kLongestName || printable(name) != name ||
      name.find_first_of("\n\t") != std::string::npos) {
    return fail(quote(name), " cannot name a session: use 1 to ", kLongestName,
                " bytes of UTF-8, with no control characters");
  }
  return {};
}

Expected<Store> Store::open(const std::string& state_dir) {
  return Store(CLOCHE_TAKE(state_folder(state_dir, "sessions")));
}

Expected<Store> Store::of(const Options& options) {
  return open(CLOCHE_TAKE(own_state_dir(options)));
}

Expected<QueuedLock> Store::lock(const std::string& name, const std::function<bool()>& give_up,
                                 Clock::time_point deadline) const {
  CLOCHE_TRY(check_name(name));
  const Patience patience{deadline, give_up};
  bool interrupted = false;
  Expected<QueuedLock> lock = QueuedLock::take(file_.locks(), name, [&] {
    interrupted = patience.is_interrupted();
    return interrupted || Clock::now() >= deadline;
  });
  if (!lock && lock.error().system_code == ECANCELED) {
    return Error{cat(interrupted ? "" : "timed out, because ", "the session ", quote(name),
                     " is in use by another process"),
                 interrupted ? ECANCELED : ETIMEDOUT};
  }
  return lock;
}

Expected<std::vector<Store::Summary>> Store::list() const {
  std::vector<Database::Row> rows;
  CLOCHE_TRY(file_.read([&](Database& database) -> Expected<void> {
    // From the table itself, which has each session even where the index has lost it.
    rows = CLOCHE_TAKE(database.query(cat(kSelectSummaries, "NOT INDEXED ORDER BY name").c_str()));
    return {};
  }));
  std::vector<Summary> found;
  found.reserve(rows.size());
  for (const Database::Row& row : rows) {
    found.push_back(summary_in(row));
  }
  return found;
}

Expected<std::optional<Store::Summary>> Store::find(Database& database,
                                                    const std::string& name) const {
  // SQLite has no checksums, so the index is not taken at its word, whether it has the name or not.
  const std::vector<Database::Row> rows = CLOCHE_TAKE(database.query(
      cat(kSelectSummaries, "WHERE rowid = (SELECT rowid FROM sessions WHERE name = ?)").c_str(),
      {name}));
  if (!rows.empty() && rows[0][0].text() == name) {
    return summary_in(rows[0]);
  }
  const std::vector<Database::Row> traces =
      CLOCHE_TAKE(database.query("SELECT 1 FROM sessions NOT INDEXED WHERE name = ?1 UNION ALL "
                                 "SELECT 1 FROM pieces WHERE session = ?1 LIMIT 1",
                                 {name}));
  if (!rows.empty() || !traces.empty()) {
    return file_.damaged(cat("its index does not lead to the session ", quote(name)));
  }
  return std::nullopt;
}

Expected<std::optional<Store::Summary>> Store::find(const std::string& name) const {
  std::optional<Summary> found;
  CLOCHE_TRY(file_.read([&](Database& database) -> Expected<void> {
    found = CLOCHE_TAKE(find(database, name));
    return {};
  }));
  return found;
}

Error Store::no_such_session(const std::string& name) const {
  return {cat("there is no session ", quote(name), " in ", quote(file_.folder())), ENOENT};
}

Expected<Store::Summary> Store::get(const std::string& name) const {
  if (std::optional<Summary> found = CLOCHE_TAKE(find(name))) {
    return *std::move(found);
  }
  return no_such_session(name);
}

Store::Cursor Store::cursor_at(const SessionState& state, std::string revision) {
  const wasm::History& history = state.history;
  return {std::move(revision),
          history.checkpoint,
          history.generation,
          history.events.size(),
          history.frames.size(),
          state.machine.packed,
          state.run ? state.run->machine.packed : nullptr};
}

std::string Store::log_path(const std::string& name) const {
  return cat(file_.folder(), '/', sha256(name), ".log");
}

Expected<std::string> Store::read_log(const std::string& name) const {
  Expected<std::string> log = read_file(log_path(name), CallLog::kLargest);
  return log || log.error().system_code != ENOENT ? std::move(log) : std::string();
}

Expected<SessionState> Store::load(const std::string& name, Cursor& cursor) const {
  std::vector<Database::Row> head;
  std::vector<Database::Row> pieces;
  std::string log;
  CLOCHE_TRY(file_.read([&](Database& database) -> Expected<void> {
    if (!CLOCHE_TAKE(find(database, name))) {
      return no_such_session(name);
    }
    head = CLOCHE_TAKE(
        database.query("SELECT revision, description FROM sessions WHERE name = ?", {name}));
    pieces = CLOCHE_TAKE(database.query(
        "SELECT kind, position, data FROM pieces WHERE session = ? ORDER BY kind, position",
        {name}));
    // Within the transaction, since the next save removes it.
    log = CLOCHE_TAKE(read_log(name));
    return {};
  }));
  auto state = [&]() -> Expected<SessionState> {
    std::array<std::string, kPieceKinds> parts;
    for (const Database::Row& piece : pieces) {
      const auto kind = static_cast<std::size_t>(piece[0].integer());
      if (kind >= parts.size() ||
          parts.at(kind).size() != static_cast<std::size_t>(piece[1].integer())) {
        return fail("a piece of it is missing");
      }
      parts.at(kind) += CLOCHE_TAKE(decompress(piece[2].bytes(), kLargestPiece));
    }
    const std::string description =
        CLOCHE_TAKE(decompress(head.at(0).at(1).bytes(), kLargestStoredDescription));
    return read_description(
        description,
        {std::move(parts[kPatches]), std::move(parts[kEvents]), std::move(parts[kFrames]),
         std::move(parts[kMachine]), std::move(parts[kPausedMachine]), std::move(parts[kChanges])});
  }();
  if (!state) {
    return fail("the stored session ", quote(name), " is damaged: ", state.error().message);
  }
  cursor = cursor_at(*state, std::string(head[0][0].text()));
  if (cursor.revision.ends_with(kWithLog)) {
    cursor.new_effects = CallLog::apply(log, cursor.revision, *state);
  }
  return state;
}

Expected<std::vector<PastEffect>> Store::effects(const std::string& name) const {
  std::vector<PastEffect> found;
  CLOCHE_TRY(file_.read([&](Database& database) -> Expected<void> {
    const std::optional<Summary> session = CLOCHE_TAKE(find(database, name));
    SessionState unused;
    const std::vector<PastEffect> logged =
        CallLog::apply(CLOCHE_TAKE(read_log(name)), session ? session->revision : "?", unused);
    found.clear();
    for (const Database::Row& row : CLOCHE_TAKE(database.query(
             "SELECT kind, target, time FROM effects WHERE session = ? ORDER BY rowid", {name}))) {
      found.push_back({{std::string(row[0].text()), std::string(row[1].text())}, row[2].integer()});
    }
    found.insert(found.end(), logged.begin(), logged.end());
    return {};
  }));
  return found;
}

}  // namespace cloche
