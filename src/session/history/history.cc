#include "session/history/history.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/json.h"
#include "base/paths.h"
#include "base/per_process.h"
#include "policy/tenant_folder.h"
#include "session/history/abridger.h"

namespace cloche::history {
namespace {

constexpr std::size_t kHashDigits = 64;
constexpr std::uint64_t kLargeRead = 4 << 20;
constexpr std::uint64_t kRoomInAnswer = 1 << 10;

/// Entries take several times the memory of their records, so large ones are made in turn.
struct LargeReads {
  std::mutex mutex;
};

/// The hash that the link at `path` names. Empty if it is no such link.
std::string target_of(const std::string& path) {
  std::string target(kHashDigits + 1, '\0');
  target.resize(std::max<ssize_t>(::readlink(path.c_str(), target.data(), target.size()), 0));
  return is_hex(target, kHashDigits) ? target : "";
}

void set_field(Value::Map& fields, Value key, Value value) {
  const auto found = std::ranges::find(fields, key, &Value::Map::value_type::first);
  if (found == fields.end()) {
    fields.emplace_back(std::move(key), std::move(value));
  } else if (key.text() != "truncated" || value.flag()) {
    found->second = std::move(value);
  }
}

/// Joins records into entries.
class Joiner {
 public:
  void take(const Record& record) {
    Expected<Value> parsed = parse_json(record.json);
    Value::Map* fields = parsed ? parsed->get<Value::Map>() : nullptr;
    if (fields == nullptr) {
      return;
    }
    if (const Value& start = (*parsed)["ends"]; !start.is_null()) {
      end(start.integer(), *fields);
      return;
    }
    if ((*parsed)["kind"].text() == "approval" && !complete_answer(*parsed)) {
      return;
    }
    if ((*parsed)["status"].text() == "unfinished") {
      open_[static_cast<std::int64_t>(record.number)] = entries_.size();
    }
    fields->insert(fields->begin(),
                   {{"number", record.number}, {"time", describe_millis(record.time)}});
    entries_.push_back(*std::move(parsed));
  }
  std::vector<Value> finish() { return std::move(entries_); }

 private:
  void end(std::int64_t number, Value::Map& fields) {
    const auto start = open_.extract(number);
    if (!start) {
      return;  // Its start has been dropped.
    }
    Value& entry = entries_[start.mapped()];
    for (auto& [key, value] : fields) {
      if (key.text() != "ends") {
        set_field(*entry.get<Value::Map>(), std::move(key), std::move(value));
      }
    }
    if (!entry["pending"].is_null()) {
      pending_ = entry["pending"];
    }
  }

  /// An answer is recorded when it is given, and again when `resume` takes it. A program that polls
  /// may be the first to write. False for one that an entry tells of already.
  bool complete_answer(Value& answer) {
    const std::string call(answer["call"].text());
    if (const auto found = answers_.find(call); found != answers_.end()) {
      Value& earlier = entries_[found->second];
      if (earlier["approved"] == answer["approved"] && earlier["by"].is_null()) {
        for (const char* key : {"by", "through", "reason"}) {
          set_field(*earlier.get<Value::Map>(), key, answer[key]);
        }
        return false;
      }
      if (earlier["approved"] == answer["approved"] &&
          (answer["by"].is_null() || answer["by"].text().starts_with(earlier["by"].text()))) {
        return false;
      }
    }
    if (!call.empty()) {
      answers_[call] = entries_.size();
    }
    // Whoever answers from outside does not know the session's secrets, and so writes no arguments.
    if (answer["tool"].is_null() && pending_["id"] == answer["call"]) {
      for (const char* key : {"tool", "arguments", "arguments_text"}) {
        if (!pending_[key].is_null()) {
          set_field(*answer.get<Value::Map>(), key, pending_[key]);
        }
      }
    }
    return true;
  }

  std::vector<Value> entries_;
  std::map<std::int64_t, std::size_t> open_;
  std::map<std::string, std::size_t> answers_;
  Value pending_;
};

}  // namespace

Expected<std::string> folder_of(const Options& options) {
  return state_folder(CLOCHE_TAKE(own_state_dir(options)), kFolder);
}

Expected<std::string> path_of(const Options& options) {
  const std::string folder = CLOCHE_TAKE(folder_of(options));
  const std::string path = cat(folder, '/', sha256(options.id.empty() ? options.name : options.id));
  const std::string target = target_of(path);
  return target.empty() ? path : cat(folder, '/', target);
}

Expected<void> add_name(const Options& options) {
  if (options.id.empty() || options.name.empty() || options.id == options.name) {
    return {};
  }
  const std::string link = cat(CLOCHE_TAKE(folder_of(options)), '/', sha256(options.name));
  const std::string target = sha256(options.id);
  if (const std::string old = target_of(link); !old.empty() && old != target) {
    ::unlink(link.c_str());
  }
  // A history that is there already is another session's, which a name must not replace.
  return or_errno(::symlink(target.c_str(), link.c_str()) == 0 || errno == EEXIST, "cannot make ",
                  quote(link));
}

std::vector<Value> entries_of(const File::Contents& contents) {
  Joiner joiner;
  for_each_record(contents.records, [&, cutoff = contents.head.cutoff()](const Record& record) {
    if (record.time >= cutoff) {
      joiner.take(record);
    }
  });
  return joiner.finish();
}

Expected<std::optional<Page>> read(const Options& options, std::uint64_t most_bytes) {
  File file(CLOCHE_TAKE(path_of(options)));
  Expected<File::Contents> contents = file.read(std::min(most_bytes, kLargeRead));
  std::unique_lock turn(per_process<LargeReads>().mutex, std::defer_lock);
  if (contents && !contents->is_whole && most_bytes > kLargeRead) {
    turn.lock();
    contents = file.read(most_bytes);
  }
  if (!contents && contents.error().system_code == ENOENT) {
    return std::optional<Page>();
  }
  CLOCHE_TRY(contents);
  std::vector<Value> entries = entries_of(*contents);
  // Not for the looks at its end that a console takes again and again, since this copies the file.
  if (most_bytes == UINT64_MAX && contents->head.oldest < contents->head.cutoff()) {
    static_cast<void>(file.expire());  // If this fails, they are still not shown.
  }
  const Expected<Value> subject = parse_json(contents->head.subject);
  return std::optional(Page{std::move(entries), contents->is_whole, contents->head.next_number,
                            subject ? *subject : Value()});
}

Expected<void> record_answer(const Options& options, const Answer& answer) {
  const Substitutions secrets = CLOCHE_TAKE(Secrets::parse(options.secrets)).outward();
  Abridger abridger(secrets, kRoomInAnswer);
  const std::string json = write_json(Value::Map{{"kind", "approval"},
                                                 {"call", answer.call},
                                                 {"approved", answer.approved},
                                                 {"by", abridger.text(answer.by)},
                                                 {"through", answer.through},
                                                 {"reason", abridger.text(answer.reason)}});
  const auto added = File(CLOCHE_TAKE(path_of(options))).append(json, nullptr);
  return added || added.error().system_code == ENOENT ? Expected<void>() : added.error();
}

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> room{};
  ::getpwuid_r(::geteuid(), &entry, room.data(), room.size(), &found);
  return found != nullptr ? to_valid_utf8(entry.pw_name) : cat("user ", ::geteuid());
}

Expected<bool> remove(const Options& options) {
  const std::string path = CLOCHE_TAKE(path_of(options));
  const bool was_there = ::unlink(path.c_str()) == 0;
  CLOCHE_TRY(or_errno(was_there || errno == ENOENT, "cannot remove ", quote(path)));
  ::unlink(cat(CLOCHE_TAKE(folder_of(options)), '/', sha256(options.name)).c_str());
  return was_there;
}

}  // namespace cloche::history
