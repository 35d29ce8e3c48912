// Paused sandboxes and snapshots on disk. docs/internals/snapshot-format.md describes the format.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/fd.h"
#include "service/allowance.h"
#include "service/content_budget.h"
#include "service/record.h"

namespace cloche::service {

/// What a method has changed is on the disk when it returns. Any thread may call any method, but
/// only one at a time may change the item of a key.
class Storage {
 public:
  struct Item {
    /// Names its files.
    std::string key;
    Record record;
  };

  /// One server at a time can have a folder. What cannot be read is logged, and left alone. What a
  /// killed server had half written, or was about to remove, is removed.
  static Expected<std::unique_ptr<Storage>> open(std::string folder, Allowance room);
  /// What was there when it was opened: one item for each sandbox and snapshot. It is given once.
  std::vector<Item> take_found() { return std::move(found_); }

  /// Returns the new item's key. Beyond the cap it is an error with the code EAGAIN. The item
  /// `replaced`, which the caller removes next, does not count against the cap.
  Expected<std::string> put(const Record& record, std::string_view content,
                            const std::string& replaced = {});
  Expected<void> update(const std::string& key, const Record& record);
  /// Waits for room in `budget`. Content that is not what was put is an error, and stays as it is.
  Expected<Content> content(const std::string& key, ContentBudget& budget) const;
  /// An error has been logged, and means that the next server may find the item again.
  Expected<void> remove(const std::string& key);
  std::uint64_t bytes() const { return room_.used(); }
  /// What content of this size takes of the cap.
  static std::uint64_t cost_of(std::uint64_t size);

 private:
  struct Entry {
    /// Of its content.
    std::uint64_t size = 0;
    /// Both are absent from the records of the first release.
    std::string sha256 = {};
    /// Higher for each item than for all before it, whatever the clock does.
    std::int64_t serial = 0;

    /// What it takes of the cap.
    std::uint64_t cost() const;
  };

  Storage(std::string folder, Fd lock, Allowance room)
      : folder_(std::move(folder)), lock_(std::move(lock)), room_(std::move(room)) {}

  std::string path(std::string_view key, std::string_view suffix) const;
  Expected<Entry> find(const std::string& key) const;
  Expected<std::string> read_content(const std::string& key, const Entry& entry) const;
  Expected<void> load(const std::string& key);
  void remove_replaced();

  const std::string folder_;
  const Fd lock_;
  Allowance room_;
  std::vector<Item> found_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::int64_t last_serial_ = 0;
};

/// Takes `bytes` of the room on disk, or says why not with the code EAGAIN.
Expected<void> take_disk_room(Allowance& room, std::uint64_t bytes, std::uint64_t freed = 0);

}  // namespace cloche::service
