#include "session/store/store_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/errors.h"
#include "base/paths.h"
#include "base/per_process.h"
#include "base/queued_lock.h"
#include "cloche/session.h"
#include "session/turns.h"

namespace cloche {
namespace {

constexpr std::int64_t kSchemaVersion = 1;
constexpr const char* kSchema = R"sql(
  PRAGMA auto_vacuum = INCREMENTAL;
  BEGIN EXCLUSIVE;
  CREATE TABLE IF NOT EXISTS sessions(
    name TEXT PRIMARY KEY, language TEXT NOT NULL, status TEXT NOT NULL, revision TEXT NOT NULL,
    gate TEXT, decision INTEGER, created INTEGER NOT NULL, updated INTEGER NOT NULL,
    description BLOB NOT NULL, tier TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS pieces(
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, kind INTEGER NOT NULL,
    position INTEGER NOT NULL, data BLOB NOT NULL, PRIMARY KEY (session, kind, position));
  CREATE TABLE IF NOT EXISTS effects(
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, time INTEGER NOT NULL,
    kind TEXT NOT NULL, target TEXT NOT NULL);
  CREATE INDEX IF NOT EXISTS effects_of_session ON effects(session);
  PRAGMA user_version = 1;
  COMMIT;
)sql";

/// With EXTRA, what a call has acknowledged outlasts a power cut too. Debian's SQLite overwrites
/// all that is deleted unless it is told FAST, and so needs as much room again to delete it.
constexpr const char* kSettings =
    "PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = FAST;";

constexpr std::chrono::milliseconds kLeastWaitIfInterrupted{500};
constexpr std::chrono::seconds kLeastWait{1};
constexpr std::chrono::seconds kUsualWait{60};

constexpr off_t kReserveBytes = 512 << 10;
/// In pages of 4 KiB.
constexpr std::int64_t kLeastWaste = 256;
constexpr std::int64_t kLargestShrinkStep = 4096;
constexpr std::int64_t kSmallestShrinkStep = 16;

/// Threads queue here first, so that only one of a process polls the lock among processes.
std::shared_ptr<Turns> turns_of(const std::string& folder) {
  struct Queues {
    std::mutex mutex;
    std::map<std::string, std::weak_ptr<Turns>> by_folder;
  };
  auto& queues = per_process<Queues>();
  const std::lock_guard lock(queues.mutex);
  std::erase_if(queues.by_folder, [](const auto& entry) { return entry.second.expired(); });
  std::shared_ptr<Turns> turns = queues.by_folder[folder].lock();
  if (!turns) {
    queues.by_folder[folder] = turns = std::make_shared<Turns>();
  }
  return turns;
}

Expected<std::int64_t> number(Database& database, const char* pragma) {
  return CLOCHE_TAKE(database.query(pragma)).at(0).at(0).integer();
}

}  // namespace

bool Patience::is_interrupted() const {
  return (give_up && give_up()) || InterruptibleWaits::should_stop();
}

Error StoreFile::damaged(std::string_view how) const {
  return {cat("the store ", quote(path()), " is damaged: ", how,
              "; put back a copy of it, or move it away to start afresh"),
          EIO};
}

std::uint64_t StoreFile::bytes() const {
  struct stat status{};
  return ::stat(path().c_str(), &status) == 0 ? status.st_size : 0;
}

Expected<Database> StoreFile::connect() const {
  // The reserve is only made once the tables are there, so it tells an emptied file from a new one.
  if (!exists(path())) {
    ::unlink(reserve().c_str());
  }
  Database database = CLOCHE_TAKE(Database::open(path()));
  CLOCHE_TRY(database.script(kSettings));
  const std::int64_t version = CLOCHE_TAKE(number(database, "PRAGMA user_version"));
  if (version > kSchemaVersion) {
    return fail("the store in ", quote(folder_), " is too new: it has version ", version,
                ", and this release reads up to ", kSchemaVersion, "; upgrade Cloche");
  }
  if (version < kSchemaVersion) {
    if (exists(reserve())) {
      return damaged("it has been emptied");
    }
    CLOCHE_TRY(database.script(kSchema));
  }
  return database;
}

Expected<void> StoreFile::try_to_use(const char* begin, const Body& body) const {
  // SQLite keeps a table of the locks that its process holds. A child that was forked with a
  // connection open would take those for its own, and wait for them for ever.
  const ForkGuard guard = hold_off_forks();
  Database database = CLOCHE_TAKE(connect());
  if (begin == nullptr) {
    return body(database);
  }
  // After a failure, closing the connection undoes the transaction.
  CLOCHE_TRY(database.script(begin));
  CLOCHE_TRY(body(database));
  return database.script("COMMIT");
}

Expected<void> StoreFile::use(const char* begin, const Body& body) const {
  const Clock::time_point start = Clock::now();
  const Clock::time_point deadline = patience_.deadline == Clock::time_point::max()
                                         ? start + kUsualWait
                                         : std::max(patience_.deadline, start + kLeastWait);
  bool interrupted = false;
  const std::function<bool()> give_up = [&] {
    const Clock::time_point now = Clock::now();
    interrupted = now >= start + kLeastWaitIfInterrupted && patience_.is_interrupted();
    return interrupted || now >= deadline;
  };
  const auto gave_up = [&] {
    return Error{cat(interrupted ? "interrupted" : "timed out", " while waiting for the store ",
                     quote(path()), ", which another process has locked"),
                 interrupted ? ECANCELED : ETIMEDOUT};
  };

  const std::shared_ptr<Turns> turns = turns_of(folder_);
  const Turns::Turn turn = turns->take(give_up);
  if (!turn) {
    return gave_up();
  }
  // The queue only makes it fair. SQLite's own locks make it safe, as on a read-only disk.
  const Expected<QueuedLock> place = QueuedLock::take(locks(), "", give_up);
  if (!place && place.error().system_code == ECANCELED) {
    return gave_up();
  }
  // A program that does not queue may have the file. The wait is outside the guard against forks.
  for (;;) {
    if (auto done = try_to_use(begin, body); done || done.error().system_code != EBUSY) {
      return done;
    }
    if (give_up()) {
      return gave_up();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

Expected<bool> StoreFile::is_wasteful(Database& database) {
  const std::int64_t unused = CLOCHE_TAKE(number(database, "PRAGMA freelist_count"));
  return unused > kLeastWaste && unused * 4 > CLOCHE_TAKE(number(database, "PRAGMA page_count"));
}

Expected<void> StoreFile::shrink() const {
  // In steps, between which others get their turns. Each needs room for the pages that it moves.
  std::int64_t step = kLargestShrinkStep;
  for (bool is_done = false; !is_done;) {
    const auto stepped = use(nullptr, [&](Database& database) -> Expected<void> {
      if (CLOCHE_TAKE(number(database, "PRAGMA auto_vacuum")) == 0) {
        // The first release made files that can only shrink by being written anew, which is once.
        is_done = true;
        return CLOCHE_TAKE(is_wasteful(database))
                   ? database.script("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
                   : Expected<void>();
      }
      is_done = CLOCHE_TAKE(number(database, "PRAGMA freelist_count")) <= step;
      return database.script(cat("PRAGMA incremental_vacuum(", step, ")").c_str());
    });
    if (stepped) {
      step = std::min(step * 2, kLargestShrinkStep);
    } else if (stepped.error().system_code == ENOSPC && step > kSmallestShrinkStep) {
      step = kSmallestShrinkStep;
      is_done = false;
    } else {
      return stepped;
    }
  }
  return {};
}

void StoreFile::keep_reserve() const {
  if (struct stat status{};
      ::stat(reserve().c_str(), &status) == 0 && status.st_size >= kReserveBytes) {
    return;
  }
  // If there is no room now, the next save tries again.
  if (const Expected<Fd> file = open_file(reserve(), O_RDWR | O_CREAT)) {
    ::posix_fallocate(file->get(), 0, kReserveBytes);
  }
}

void StoreFile::spend_reserve() const {
  static_cast<void>(open_file(reserve(), O_WRONLY | O_TRUNC));
}

}  // namespace cloche
