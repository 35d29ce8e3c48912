#include "session/history/history_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <ctime>
#include <thread>

#include "base/errors.h"

namespace cloche::history {
namespace {

constexpr std::string_view kMagic = "cloche-history-1";
constexpr std::size_t kDigits = 20;
constexpr std::size_t kLargestHead = 4096;
/// A process that has been stopped with the lock must not hold up others' calls.
constexpr std::chrono::seconds kLongestWaitForLock{5};

Expected<std::string> read_at(int fd, std::uint64_t position, std::uint64_t count) {
  std::string bytes(count, '\0');
  std::size_t done = 0;
  while (done < count) {
    const ssize_t got =
        ::pread(fd, &bytes[done], count - done, static_cast<off_t>(position + done));
    CLOCHE_TRY(or_errno(got >= 0 || errno == EINTR, "cannot read a history"));
    if (got == 0) {
      break;
    }
    done += std::max<ssize_t>(got, 0);
  }
  bytes.resize(done);
  return bytes;
}

Expected<void> write_at(int fd, std::uint64_t position, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t put = ::pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(position));
    CLOCHE_TRY(or_errno(put >= 0 || errno == EINTR, "cannot write a history"));
    bytes.remove_prefix(std::max<ssize_t>(put, 0));
    position += std::max<ssize_t>(put, 0);
  }
  return {};
}

std::optional<std::uint64_t> take_number(std::string_view& text) {
  const std::size_t space = text.substr(0, kDigits + 1).find(' ');
  if (space == std::string_view::npos) {
    return std::nullopt;
  }
  const std::string_view digits = text.substr(0, space);
  text.remove_prefix(space + 1);
  return parse_whole<std::uint64_t>(digits);
}

Error damaged_history(const std::string& path) {
  return {cat("the history ", quote(path), " is damaged; remove that file to start afresh"), EIO};
}

}  // namespace

Millis now_in_millis() {
  const auto elapsed = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::milliseconds>(elapsed).count();
}

std::string describe_millis(Millis time) {
  const auto seconds = static_cast<std::time_t>(time / 1000);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 40> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts);
  return cat(text.data(), '.', cat(1000 + time % 1000).substr(1), 'Z');
}

std::optional<Head> Head::parse(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.substr(kMagic.size(), 1) != " ") {
    return std::nullopt;
  }
  bytes.remove_prefix(kMagic.size() + 1);
  Head head;
  for (std::uint64_t* field :
       {&head.next_number, &head.oldest, &head.bounds.size, &head.bounds.retention}) {
    const std::size_t before = bytes.size();
    const std::optional<std::uint64_t> number = take_number(bytes);
    if (!number || before - bytes.size() != kDigits + 1) {
      return std::nullopt;
    }
    *field = *number;
  }
  head.subject = bytes.substr(0, bytes.find('\n'));
  return head;
}

std::string Head::text() const {
  std::string out = cat(kMagic, ' ');
  // Of one width, so that they can be written over.
  for (const std::uint64_t field : {next_number, oldest, bounds.size, bounds.retention}) {
    const std::string digits = cat(field);
    out.append(kDigits - digits.size(), '0').append(digits) += ' ';
  }
  return out + subject;
}

Millis Head::cutoff() const {
  const Millis now = now_in_millis();
  return now - std::min(now, bounds.retention);
}

void for_each_record(std::string_view bytes, const std::function<void(const Record&)>& take) {
  for (std::size_t start = bytes.find('\n'); start != std::string_view::npos;) {
    const std::size_t end = bytes.find('\n', start + 1);
    std::string_view line = bytes.substr(0, end).substr(start + 1);
    const std::optional<std::uint64_t> number = take_number(line);
    if (const std::optional<Millis> time = take_number(line); number && time) {
      take({*number, *time, line});
    }
    start = end;
  }
}

/// The lock is ended by a call, since a child that was forked meanwhile shares the descriptor.
class File::Locked {
 public:
  explicit Locked(File& file) : file_(&file) {}
  Locked(Locked&& other) noexcept
      : size(other.size), head(std::move(other.head)), file_(std::exchange(other.file_, nullptr)) {}
  ~Locked() {
    if (file_ != nullptr) {
      ::flock(file_->fd_.get(), LOCK_UN);
    }
  }

  std::uint64_t size = 0;
  /// Nothing if the file is new or damaged.
  std::optional<Head> head;

 private:
  File* file_;
};

Expected<File::Locked> File::lock(bool create) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForLock;
  while (std::chrono::steady_clock::now() < deadline) {
    if (!fd_) {
      fd_ = CLOCHE_TAKE(open_file(path_, O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0)));
    }
    if (::flock(fd_.get(), LOCK_EX | LOCK_NB) != 0) {
      CLOCHE_TRY(or_errno(errno == EWOULDBLOCK || errno == EINTR, "cannot lock ", quote(path_)));
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      continue;
    }
    {
      Locked locked(*this);
      struct stat status{};
      CLOCHE_TRY(or_errno(::fstat(fd_.get(), &status) == 0, "cannot use ", quote(path_)));
      if (status.st_nlink > 0) {
        locked.size = status.st_size;
        locked.head = Head::parse(
            CLOCHE_TAKE(read_at(fd_.get(), 0, std::min<std::uint64_t>(locked.size, kLargestHead))));
        return locked;
      }
    }
    fd_.reset();  // It has been replaced or removed since it was opened.
  }
  return Error{cat("timed out while waiting for the history ", quote(path_)), ETIMEDOUT};
}

Expected<File::Contents> File::read(std::uint64_t most_bytes) const {
  // A file is only added to or replaced, so this needs no lock.
  const Fd file = CLOCHE_TAKE(open_file(path_, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  CLOCHE_TRY(or_errno(::fstat(file.get(), &status) == 0, "cannot use ", quote(path_)));
  if (status.st_size == 0) {
    return system_error(ENOENT, path_);
  }
  std::optional<Head> head = Head::parse(CLOCHE_TAKE(read_at(file.get(), 0, kLargestHead)));
  if (!head) {
    return damaged_history(path_);
  }
  const std::uint64_t size = status.st_size;
  const std::uint64_t all = size - std::min<std::uint64_t>(size, head->text().size());
  const std::uint64_t count = std::min({all, most_bytes, head->bounds.size});
  return Contents{*std::move(head), CLOCHE_TAKE(read_at(file.get(), size - count, count)),
                  count == all};
}

Expected<std::uint64_t> File::append(std::string_view json, const Head* fresh) {
  for (bool was_trimmed = false;; was_trimmed = true) {
    const Locked locked = CLOCHE_TAKE(lock(fresh != nullptr));
    if (!locked.head && (fresh == nullptr || locked.size > 0)) {
      return damaged_history(path_);
    }
    const Millis now = now_in_millis();
    Head head = locked.head ? *locked.head : *fresh;
    head.bounds = fresh != nullptr ? fresh->bounds : head.bounds;
    const std::uint64_t end = std::max<std::uint64_t>(locked.size, head.text().size());
    const std::string line = cat('\n', head.next_number, ' ', now, ' ', json);
    if (end + line.size() > head.bounds.size && !was_trimmed) {
      // A quarter goes at once, so that the copying costs a few bytes for each that is written.
      const std::uint64_t kept = head.bounds.size / 4 * 3;
      CLOCHE_TRY(
          trim(head, kept - std::min<std::uint64_t>(kept, line.size()), head.cutoff(), true));
      continue;
    }
    head.oldest = head.oldest == 0 ? now : head.oldest;
    const std::uint64_t number = head.next_number++;
    // The head goes first, so that no number is given twice after a kill.
    Expected<void> written = write_at(fd_.get(), 0, head.text());
    if (written = written ? write_at(fd_.get(), end, line) : written; !written) {
      CLOCHE_TRY(or_errno(::ftruncate(fd_.get(), static_cast<off_t>(locked.size)) == 0,
                          "cannot write a history"));
      return written.error();
    }
    return number;
  }
}

Expected<void> File::expire(Millis cutoff) {
  const Locked locked = CLOCHE_TAKE(lock(/*create=*/false));
  if (!locked.head) {
    return damaged_history(path_);
  }
  cutoff = std::max(cutoff, locked.head->cutoff());
  return locked.head->oldest < cutoff ? trim(*locked.head, UINT64_MAX, cutoff, false)
                                      : Expected<void>();
}

Expected<void> File::trim(Head head, std::uint64_t most_bytes, Millis cutoff, bool keeps_empty) {
  std::string rest = CLOCHE_TAKE(read(most_bytes)).records;
  std::optional<std::size_t> first;
  head.oldest = 0;
  for_each_record(rest, [&](const Record& record) {
    // An end whose start has gone is never shown, and so is not kept either.
    if (!first && record.time >= cutoff && !record.json.starts_with(R"({"ends":)")) {
      first = rest.rfind('\n', record.json.data() - rest.data() - 1);
      head.oldest = record.time;
    }
  });
  if (!first && !keeps_empty) {
    return or_errno(::unlink(path_.c_str()) == 0, "cannot remove ", quote(path_));
  }
  rest.replace(0, first.value_or(rest.size()), head.text());
  return replace_file(path_, rest, 0600);
}

}  // namespace cloche::history
