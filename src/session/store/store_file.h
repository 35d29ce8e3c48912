#pragma once

#include <functional>
#include <string>
#include <utility>

#include "base/spin.h"
#include "session/store/sqlite.h"

namespace cloche {

/// When to stop waiting for others. A wait that ends so is an error with code ETIMEDOUT or
/// ECANCELED. The waiting thread's `InterruptibleWaits` counts too.
struct Patience {
  Clock::time_point deadline = Clock::time_point::max();
  /// May be null.
  std::function<bool()> give_up = {};

  bool is_interrupted() const;
};

/// The store's database as a file: its tables, whose turn it is, and the space that it takes. It
/// holds no descriptor and no lock between its calls.
class StoreFile {
 public:
  /// It may be run more than once, and must call nothing of the embedder's.
  using Body = std::function<Expected<void>(Database&)>;

  /// `folder` is absolute.
  explicit StoreFile(std::string folder) : folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }
  /// The file of all the store's `QueuedLock`s. The empty key is the database's own.
  std::string locks() const { return folder_ + "/locks"; }
  /// Others need only moments, so a wait gets a second even if it begins late, and half a second
  /// even if it is interrupted. None lasts over a minute unless the deadline allows that.
  void set_patience(Patience patience) { patience_ = std::move(patience); }

  /// Each runs `body` in one transaction, after those who asked earlier.
  Expected<void> read(const Body& body) const { return use("BEGIN", body); }
  Expected<void> write(const Body& body) const { return use("BEGIN EXCLUSIVE", body); }

  /// Whether so much of the file is unused that `shrink` is worth its time.
  static Expected<bool> is_wasteful(Database& database);
  /// Gives the unused part back to the file system.
  Expected<void> shrink() const;

  /// Even deleting takes room, for the journal. So some is set aside, and given up on a full disk.
  void keep_reserve() const;
  void spend_reserve() const;

  std::uint64_t bytes() const;
  Error damaged(std::string_view how) const;

 private:
  /// With no `begin`, `body` is in no transaction.
  Expected<void> use(const char* begin, const Body& body) const;
  Expected<void> try_to_use(const char* begin, const Body& body) const;
  Expected<Database> connect() const;
  std::string path() const { return folder_ + "/store.db"; }
  std::string reserve() const { return folder_ + "/reserve"; }

  std::string folder_;
  Patience patience_;
};

}  // namespace cloche
