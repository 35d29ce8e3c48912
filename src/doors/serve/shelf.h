// Paused sandboxes and snapshots on disk. docs/serve.md describes the format.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/fd.h"
#include "doors/serve/record.h"

namespace cloche::serve {

/// Any thread may call any method, but only one at a time for the same key.
class Shelf {
 public:
  struct Item {
    /// Names its files.
    std::string key;
    Record record;
  };

  /// One server at a time can have a folder. What cannot be read is logged, and left alone.
  static Expected<std::unique_ptr<Shelf>> open(std::string folder, std::uint64_t max_bytes);
  /// What was there when it was opened. It is given once.
  std::vector<Item> take_found() { return std::move(found_); }

  /// Returns the new item's key. Beyond the cap it is an error with the code EAGAIN.
  Expected<std::string> put(const Record& record, std::string_view content);
  Expected<void> update(const std::string& key, const Record& record);
  Expected<std::string> content(const std::string& key) const;
  void remove(const std::string& key);
  std::uint64_t bytes() const;

 private:
  Shelf(std::string folder, Fd lock, std::uint64_t max_bytes)
      : folder_(std::move(folder)), lock_(std::move(lock)), max_bytes_(max_bytes) {}

  std::string path(std::string_view key, std::string_view suffix) const;
  Expected<void> load(const std::string& key);

  const std::string folder_;
  const Fd lock_;
  const std::uint64_t max_bytes_;
  std::vector<Item> found_;
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t> sizes_;
  std::uint64_t bytes_ = 0;
};

}  // namespace cloche::serve
