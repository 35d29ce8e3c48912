// One session's history on disk. docs/internals/snapshot-format.md has the format.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "cloche/value.h"

namespace cloche::history {

/// Milliseconds since 1970.
using Millis = std::uint64_t;
Millis now_in_millis();
/// As RFC 3339 has it, in UTC.
std::string describe_millis(Millis time);

/// Whoever wrote last has set them.
struct Bounds {
  std::uint64_t size = 0;
  Millis retention = 0;
};

struct Head {
  std::uint64_t next_number = 1;
  /// The time of the first record.
  Millis oldest = 0;
  Bounds bounds;
  /// The session's `id`, `name`, `tier` and `language`, as JSON.
  std::string subject;

  /// Nothing unless `bytes` begin with a whole head.
  static std::optional<Head> parse(std::string_view bytes);
  std::string text() const;
  /// Records from before this time are over their retention.
  Millis cutoff() const;
};

struct Record {
  std::uint64_t number;
  Millis time;
  /// Unchecked, since a writer may have been killed within it.
  std::string_view json;
};
/// Each of the lines of `bytes` that follow a line break, and that begin as a record does.
void for_each_record(std::string_view bytes, const std::function<void(const Record&)>& take);

/// Any number of these, in any processes, may use one file. Each is for one thread at a time.
class File {
 public:
  explicit File(std::string path) : path_(std::move(path)) {}

  struct Contents {
    Head head;
    /// For `for_each_record`.
    std::string records;
    bool is_whole = true;
  };
  /// With at most the last `most_bytes` of the records. The error is ENOENT if there is no file.
  Expected<Contents> read(std::uint64_t most_bytes) const;

  /// Returns the record's number. The oldest records go if it would not fit, and it must be less
  /// than half of the size. With `fresh`, the file is made if need be, and takes those bounds.
  Expected<std::uint64_t> append(std::string_view json, const Head* fresh);
  /// Drops what is over its retention or from before `cutoff`, and the file if that is all of it.
  Expected<void> expire(Millis cutoff = 0);

 private:
  class Locked;
  Expected<Locked> lock(bool create);
  /// Needs the lock. The next one opens the new file.
  Expected<void> trim(Head head, std::uint64_t most_bytes, Millis cutoff, bool keeps_empty);

  std::string path_;
  Fd fd_;
};

}  // namespace cloche::history
