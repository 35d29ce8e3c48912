#include "doors/serve/shelf.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>

#include "base/crypto.h"
#include "base/json.h"
#include "doors/serve/log.h"

namespace cloche::serve {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kVersion = 1;
constexpr std::string_view kRecord = ".json";
constexpr std::string_view kContent = ".data";
constexpr std::uint64_t kLargestRecord = 16 << 20;
/// Records are kept in memory too, so each counts as no less than this, which bounds their number.
constexpr std::uint64_t kLeastSize = 1 << 20;

}  // namespace

std::string Shelf::path(std::string_view key, std::string_view suffix) const {
  return cat(folder_, '/', key, suffix);
}

Expected<std::unique_ptr<Shelf>> Shelf::open(std::string folder, std::uint64_t max_bytes) {
  Fd lock = CLOCHE_TAKE(open_file(folder, O_RDONLY | O_DIRECTORY));
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return errno == EWOULDBLOCK ? fail("another `cloche serve` keeps its sandboxes in ",
                                       quote(folder), "; give this one a --state-dir of its own")
                                : errno_error("cannot lock ", quote(folder));
  }
  std::unique_ptr<Shelf> shelf(new Shelf(std::move(folder), std::move(lock), max_bytes));
  std::error_code fault;
  for (const fs::directory_entry& entry : fs::directory_iterator(shelf->folder_, fault)) {
    const fs::path& file = entry.path();
    const std::string key = file.stem();
    const fs::path inner = file.stem().extension();
    if (file.extension() == kRecord) {
      if (const auto loaded = shelf->load(key); !loaded) {
        log("unreadable", {{"file", file.native()}, {"error", loaded.error().message}});
      }
    } else if (inner == kRecord || inner == kContent ||
               (file.extension() == kContent &&
                ::access(shelf->path(key, kRecord).c_str(), F_OK) != 0)) {
      // A server was killed while it wrote this.
      ::unlink(file.c_str());
    }
  }
  if (fault) {
    return system_error(fault.value(), cat("cannot list ", quote(shelf->folder_)));
  }
  return shelf;
}

Expected<void> Shelf::load(const std::string& key) {
  Value stored =
      CLOCHE_TAKE(parse_json(CLOCHE_TAKE(read_file(path(key, kRecord), kLargestRecord))));
  if (stored["version"].integer() != kVersion) {
    return fail("it has version ", stored["version"].integer(),
                " of the format, and this release of Cloche reads version ", kVersion);
  }
  Record record = CLOCHE_TAKE(Record::read(stored.take("record")));
  std::error_code fault;
  const std::uint64_t size = fs::file_size(path(key, kContent), fault);
  if (fault) {
    return system_error(fault.value(), "its content is missing");
  }
  bytes_ += sizes_[key] = std::max(size, kLeastSize);
  found_.push_back({key, std::move(record)});
  return {};
}

Expected<std::string> Shelf::put(const Record& record, std::string_view content) {
  std::string key = random_hex(12);
  {
    const std::uint64_t size = std::max<std::uint64_t>(content.size(), kLeastSize);
    const std::lock_guard lock(mutex_);
    if (bytes_ + size > max_bytes_) {
      return Error{cat("paused sandboxes and snapshots may take ", describe_size(max_bytes_),
                       " (--max-stored); delete some"),
                   EAGAIN};
    }
    bytes_ += sizes_[key] = size;
  }
  // The record comes last and goes first, so an item that has one is whole.
  Expected<void> written = replace_file(path(key, kContent), content, 0600);
  written = written ? update(key, record) : written;
  if (!written) {
    remove(key);
    return written.error();
  }
  return key;
}

Expected<void> Shelf::update(const std::string& key, const Record& record) {
  const Value stored = Value::Map{{"version", kVersion}, {"record", record.to_value()}};
  CLOCHE_TRY(replace_file(path(key, kRecord), write_json(stored), 0600));
  ::fsync(lock_.get());
  return {};
}

Expected<std::string> Shelf::content(const std::string& key) const {
  std::unique_lock lock(mutex_);
  const auto found = sizes_.find(key);
  if (found == sizes_.end()) {
    return refusal(404, "the snapshot has been deleted");
  }
  const std::uint64_t size = found->second;
  lock.unlock();
  return read_file(path(key, kContent), size);
}

void Shelf::remove(const std::string& key) {
  ::unlink(path(key, kRecord).c_str());
  ::unlink(path(key, kContent).c_str());
  const std::lock_guard lock(mutex_);
  if (const auto entry = sizes_.extract(key)) {
    bytes_ -= entry.mapped();
  }
}

std::uint64_t Shelf::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

}  // namespace cloche::serve
