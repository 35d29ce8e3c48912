#include "service/storage.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/contained.h"
#include "base/crypto.h"
#include "base/json.h"
#include "service/log.h"
#include "service/record_files.h"

namespace cloche::service {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kVersion = 1;
constexpr std::string_view kRecord = kRecordEnding;
constexpr std::string_view kContent = ".data";
/// Records are kept in memory too, so each counts as no less than this, which bounds their number.
constexpr std::uint64_t kLeastSize = 1 << 20;
/// Content is unpacked, and may be saved again, while it is held.
constexpr std::uint64_t kCopiesOfContent = 3;

}  // namespace

std::uint64_t Storage::cost_of(std::uint64_t size) { return std::max(size, kLeastSize); }
std::uint64_t Storage::Entry::cost() const { return cost_of(size); }

std::string Storage::path(std::string_view key, std::string_view suffix) const {
  return cat(folder_, '/', key, suffix);
}

Expected<std::unique_ptr<Storage>> Storage::open(std::string folder, Allowance room) {
  Fd lock = CLOCHE_TAKE(open_file(folder, O_RDONLY | O_DIRECTORY));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? fail("another `cloche serve` keeps its sandboxes in ",
                                       quote(folder), "; give this one a --state-dir of its own")
                                : errno_error("cannot lock ", quote(folder));
  }
  std::unique_ptr<Storage> storage(
      new Storage(std::move(folder), std::move(lock), std::move(room)));
  std::error_code fault;
  for (const fs::directory_entry& entry : fs::directory_iterator(storage->folder_, fault)) {
    const fs::path& file = entry.path();
    const std::string key = file.stem();
    const fs::path inner = file.stem().extension();
    if (file.extension() == kRecord) {
      if (const auto loaded = storage->load(key); !loaded) {
        log("unreadable", {{"file", file.native()}, {"error", loaded.error().message}});
      }
    } else if (inner == kRecord || inner == kContent ||
               (file.extension() == kContent &&
                ::access(storage->path(key, kRecord).c_str(), F_OK) != 0 && errno == ENOENT)) {
      // A server was killed while it wrote this.
      ::unlink(file.c_str());
    }
  }
  if (fault) {
    return system_error(fault.value(), cat("cannot list ", quote(storage->folder_)));
  }
  storage->remove_replaced();
  return storage;
}

Expected<void> Storage::load(const std::string& key) {
  Value stored = CLOCHE_TAKE(read_record(path(key, kRecord), kVersion));
  Record record = CLOCHE_TAKE(Record::read(stored.take("record")));
  std::error_code fault;
  const std::uint64_t size = fs::file_size(path(key, kContent), fault);
  if (fault) {
    return system_error(fault.value(), "its content is missing");
  }
  const Entry entry{size, std::string(stored["sha256"].text()),
                    std::min(stored["serial"].integer(), INT64_MAX / 2)};
  entries_[key] = entry;
  room_.force(entry.cost());
  last_serial_ = std::max(last_serial_, entry.serial);
  found_.push_back({key, std::move(record)});
  return {};
}

/// A server that was killed as it replaced an item has left both, and has acknowledged only the
/// older. So either will do, and the newer stays if it is whole.
void Storage::remove_replaced() {
  const auto age = [&](const Item& item) {
    return std::pair(entries_.at(item.key).serial, item.record.started);
  };
  std::map<std::tuple<bool, std::string, std::string>, Item> latest;
  for (const Item& item : std::exchange(found_, {})) {
    const auto [other, is_alone] =
        latest.try_emplace({item.record.paused, item.record.door, item.record.id}, item);
    if (is_alone) {
      continue;
    }
    Item& kept = other->second;
    Item dropped = item;
    if (age(kept) < age(dropped)) {
      std::swap(kept, dropped);
    }
    if (!read_content(kept.key, entries_.at(kept.key))) {
      std::swap(kept, dropped);
    }
    std::ignore = remove(dropped.key);
  }
  for (auto& [name, item] : latest) {
    found_.push_back(std::move(item));
  }
}

Expected<std::string> Storage::put(const Record& record, std::string_view content,
                                   const std::string& replaced) {
  std::string key = random_hex(12);
  Entry entry{content.size(), sha256(content)};
  {
    const std::lock_guard lock(mutex_);
    const auto old = entries_.find(replaced);
    CLOCHE_TRY(take_disk_room(room_, entry.cost(), old != entries_.end() ? old->second.cost() : 0));
    entry.serial = ++last_serial_;
    entries_.emplace(key, std::move(entry));
  }
  const Expected<void> written = contained([&]() -> Expected<void> {
    // The record comes last and goes first, so an item that has one is whole.
    CLOCHE_TRY(write_record(path(key, kContent), content));
    return update(key, record);
  });
  if (!written) {
    std::ignore = remove(key);
    return written.error();
  }
  return key;
}

Expected<void> Storage::update(const std::string& key, const Record& record) {
  const Entry entry = CLOCHE_TAKE(find(key));
  const std::string text = write_json(Value::Map{{"version", kVersion},
                                                 {"serial", entry.serial},
                                                 {"sha256", entry.sha256},
                                                 {"record", record.to_value()}});
  if (text.size() > kLargestRecord) {
    return refusal(ErrorKind::kTooLarge, "the sandbox's variables and metadata take more than ",
                   describe_size(kLargestRecord), ", so it cannot be stored");
  }
  return write_record(path(key, kRecord), text);
}

Expected<Storage::Entry> Storage::find(const std::string& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) {
    return refusal(ErrorKind::kNotFound, "the snapshot has been deleted");
  }
  return found->second;
}

Expected<std::string> Storage::read_content(const std::string& key, const Entry& entry) const {
  std::string bytes = CLOCHE_TAKE(read_file(path(key, kContent), entry.cost()));
  if (bytes.empty() || (!entry.sha256.empty() && sha256(bytes) != entry.sha256)) {
    return fail("the stored copy ", key, kContent,
                " is damaged: ", bytes.empty() ? "it is empty" : "its checksum is wrong",
                "; restore it from a backup and restart the server, or delete it");
  }
  return bytes;
}

Expected<Content> Storage::content(const std::string& key, ContentBudget& budget) const {
  const Entry entry = CLOCHE_TAKE(find(key));
  Content held{budget.take(kCopiesOfContent * entry.cost())};
  held.bytes = CLOCHE_TAKE(read_content(key, entry));
  return held;
}

Expected<void> Storage::remove(const std::string& key) {
  Expected<void> removed = remove_record(path(key, kRecord));
  if (!removed) {
    log("fault", {{"error", removed.error().message}});
    return removed;
  }
  ::unlink(path(key, kContent).c_str());
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.extract(key)) {
    room_.give_back(entry.mapped().cost());
  }
  return {};
}

Expected<void> take_disk_room(Allowance& room, std::uint64_t bytes, std::uint64_t freed) {
  const Allowance::Verdict verdict = room.take(bytes, freed);
  if (verdict == Allowance::Verdict::kOverCap) {
    return Error{cat("paused sandboxes, snapshots and kept sessions may take ",
                     describe_size(room.cap()), " (--max-stored); delete some"),
                 EAGAIN};
  }
  return verdict == Allowance::Verdict::kGranted
             ? Expected<void>()
             : over_allowance(verdict, "the disk", "--max-stored",
                              "delete some paused sandboxes, snapshots or kept sessions");
}

}  // namespace cloche::service
