#include "service/kept_sessions.h"

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/json.h"
#include "base/paths.h"
#include "policy/fields.h"
#include "policy/session_id.h"
#include "service/log.h"
#include "service/record_files.h"
#include "service/storage.h"
#include "session/store/store.h"

namespace cloche::service {
namespace {

constexpr std::int64_t kKeptVersion = 1;
/// Records do not count as stored bytes, so they are small.
constexpr std::uint64_t kLargestKeptRecord = 256 << 10;

Error name_is_taken(std::string_view name) {
  return {cat("there already is a session ", quote(name), "; choose another name, or remove it"),
          EEXIST};
}

Error no_kept_session(std::string_view id) {
  return {cat("there is no session ", quote(id), " on this server, for this key"), ENOENT,
          ErrorKind::kNotFound};
}

/// What was asked for, and what the session has turned out to be, which must not follow a change
/// of the server's defaults. Tools live in a client, so each brings its own.
Value lasting_options(const Value& asked, const Options& options) {
  Value::Map fields = asked.entries();
  std::erase_if(fields, [](const auto& field) {
    return is_among(field.first.text(), {"tools", "language", "tier", "image", "packages"});
  });
  fields.emplace_back("language", name_of(options.language));
  fields.emplace_back("tier", name_of(options.tier));
  if (!options.image.empty()) {
    fields.emplace_back("image", options.image);
  }
  if (!asked["packages"].is_null()) {
    fields.emplace_back("packages", value_of(options.packages));
  }
  return fields;
}

/// A client that opens a name need not say again what kind of session it is.
Value with_nature_of(const Value& asked, const Value& recorded) {
  Value::Map fields = asked.entries();
  std::erase_if(fields, [](const auto& field) { return field.second.is_null(); });
  for (const char* key : {"language", "tier", "image"}) {
    if (asked[key].is_null() && !recorded[key].is_null()) {
      fields.emplace_back(key, recorded[key]);
    }
  }
  return fields;
}

bool is_same_object(const Value& one, const Value& other) {
  return one.entries().size() == other.entries().size() &&
         std::ranges::all_of(one.entries(), [&](const auto& field) {
           return write_json(field.second) == write_json(other[field.first.text()]);
         });
}

std::optional<KeptSessions::Opened> use_if_open(std::shared_ptr<ClientSession> hosted) {
  Hosted::Use use = hosted ? hosted->use() : nullptr;
  return use ? std::optional(KeptSessions::Opened{std::move(hosted), std::move(use)})
             : std::nullopt;
}

}  // namespace

KeptSessions::KeptSessions(const Offer& offer, Registry& registry, std::string folder,
                           Allowance count, Allowance disk)
    : offer_(offer),
      registry_(registry),
      folder_(std::move(folder)),
      count_(std::move(count)),
      disk_(std::move(disk)) {
  for (const std::string& file : paths_in(folder_)) {
    if (!file.ends_with(kRecordEnding)) {
      ::unlink(file.c_str());  // A server was killed while it wrote this.
    } else if (const Expected<Value> record = read_record(file, kKeptVersion); !record) {
      log("unreadable", {{"file", file}, {"error", record.error().message}});
    } else {
      const std::shared_ptr<Entry> entry(
          new Entry{{std::filesystem::path(file).stem(), std::string((*record)["name"].text()),
                     static_cast<Moment>((*record)["created"].integer())}});
      by_id_[entry->summary.id] = by_name_[entry->summary.stored_name()] = entry;
      count_.force(1);
    }
  }
  std::ignore = check_room();
}

std::string KeptSessions::file_of(const Summary& summary) const {
  return cat(folder_, '/', summary.id, kRecordEnding);
}

std::vector<KeptSessions::Summary> KeptSessions::list() const {
  const std::lock_guard lock(mutex_);
  std::vector<Summary> all;
  all.reserve(by_id_.size());
  for (const auto& [id, entry] : by_id_) {
    all.push_back(entry->summary);
  }
  return all;
}

std::shared_ptr<KeptSessions::Entry> KeptSessions::entry_of(std::string_view id_or_name) const {
  const std::lock_guard lock(mutex_);
  for (const auto* index : {&by_id_, &by_name_}) {
    if (const auto found = index->find(id_or_name); found != index->end()) {
      return found->second;
    }
  }
  return nullptr;
}

std::optional<KeptSessions::Summary> KeptSessions::find(std::string_view id_or_name) const {
  const std::shared_ptr<Entry> entry = entry_of(id_or_name);
  return entry ? std::optional(entry->summary) : std::nullopt;
}

Expected<void> KeptSessions::check_room() {
  const std::lock_guard lock(mutex_);
  const std::uint64_t bytes = by_id_.empty() ? 0 : CLOCHE_TAKE(Store::of(offer_.options)).bytes();
  disk_.force(bytes);
  disk_.give_back(std::exchange(counted_bytes_, bytes));
  CLOCHE_TRY(take_disk_room(disk_, 1));
  disk_.give_back(1);
  return {};
}

Expected<std::shared_ptr<KeptSessions::Entry>> KeptSessions::add(
    Summary summary, std::unique_lock<std::mutex>& turn) {
  CLOCHE_TRY(Store::check_name(summary.stored_name()));
  CLOCHE_TRY(offer_.check_hidden("sessions"));
  CLOCHE_TRY(check_room());
  const NameGuard guard = [&] {
    const std::lock_guard held(mutex_);
    return summary.name.empty() ? nullptr : guard_;
  }();
  const std::shared_ptr<void> claim = guard ? CLOCHE_TAKE(guard(summary.name)) : nullptr;
  std::shared_ptr<Entry> entry(new Entry{std::move(summary)});
  std::unique_lock own_turn(entry->turn);
  const std::lock_guard lock(mutex_);
  const std::string& name = entry->summary.stored_name();
  if (by_name_.contains(name) || by_id_.contains(name) || by_id_.contains(entry->summary.id)) {
    return nullptr;
  }
  const Allowance::Verdict verdict = count_.take(1);
  if (verdict == Allowance::Verdict::kOverCap) {
    return Error{
        cat("the server keeps its most sessions, ", count_.cap(), " (--max-kept); remove some"),
        EAGAIN};
  }
  if (verdict != Allowance::Verdict::kGranted) {
    return over_allowance(verdict, "kept sessions", "--max-kept", "remove some");
  }
  by_id_[entry->summary.id] = by_name_[name] = entry;
  turn = std::move(own_turn);
  return entry;
}

void KeptSessions::drop(Entry& entry) {
  // A record that stays leads to no stored session, and goes when it is next used.
  std::ignore = remove_record(file_of(entry.summary));
  entry.is_gone = true;
  const std::lock_guard lock(mutex_);
  by_id_.erase(entry.summary.id);
  by_name_.erase(entry.summary.stored_name());
  count_.give_back(1);
}

Expected<void> KeptSessions::write(const Entry& entry, const Value& asked,
                                   const Options& options) const {
  const Value lasting = lasting_options(asked, options);
  const std::string text = write_json(Value::Map{{"version", kKeptVersion},
                                                 {"name", entry.summary.name},
                                                 {"created", entry.summary.created},
                                                 {"options", lasting}});
  if (text.size() > kLargestKeptRecord || !is_exact_json(lasting)) {
    return fail("a kept session's options must be text and numbers of at most ",
                describe_size(kLargestKeptRecord));
  }
  return write_record(file_of(entry.summary), text);
}

Expected<KeptSessions::Opened> KeptSessions::start(const Entry& entry, Wish wish) {
  CLOCHE_TRY(registry_.check_open());
  std::shared_ptr<void> reservation = CLOCHE_TAKE(reserve(wish.options));
  wish.options.id = entry.summary.id;
  wish.options.name = entry.summary.stored_name();
  Session session = CLOCHE_TAKE(wish.make ? wish.make(std::move(wish.options))
                                          : Session::open(std::move(wish.options)));
  Opened opened{
      std::make_shared<ClientSession>(registry_, entry.summary.id, std::move(wish.asked))};
  opened.use = opened.hosted->use();
  opened.hosted->fill(std::move(session), std::move(reservation));
  CLOCHE_TRY(opened.hosted->mark_kept());
  CLOCHE_TRY(registry_.add(opened.hosted));
  return opened;
}

Expected<std::shared_ptr<void>> KeptSessions::reserve(const Options& options) {
  auto reserved = registry_.capacity().reserve(options);
  if (!reserved) {
    // Those that only wait for a client to come back lose nothing by ending.
    for (const auto& other : registry_.all<ClientSession>()) {
      other->let_go();
    }
    reserved = registry_.capacity().reserve(options);
  }
  return reserved;
}

Expected<KeptSessions::Opened> KeptSessions::create(Entry& entry, Wish wish) {
  const Store store = CLOCHE_TAKE(Store::of(offer_.options));
  // A session that a program on the server's machine has stored is not a client's to open.
  CLOCHE_TRY(store.check_free(entry.summary.stored_name()));
  // The record comes first and goes last, so that a kill leaves no session that nothing leads to.
  CLOCHE_TRY(write(entry, wish.asked, wish.options));
  // A snapshot says what it is only as it opens.
  const bool is_restored = wish.make != nullptr;
  Opened opened = CLOCHE_TAKE(start(entry, std::move(wish)));
  if (const auto session = opened.hosted->session(); session && is_restored) {
    CLOCHE_TRY(write(entry, opened.hosted->asked(), session->options()));
  }
  return opened;
}

Expected<KeptSessions::Opened> KeptSessions::reopen(Entry& entry, const Value* asked,
                                                    std::vector<Tool> tools) {
  const Summary& summary = entry.summary;
  if (entry.is_gone) {
    return no_kept_session(summary.stored_name());
  }
  std::optional<Opened> opened = use_if_open(registry_.find<ClientSession>(summary.id));
  if (opened && asked == nullptr) {
    return *std::move(opened);
  }
  if (!CLOCHE_TAKE(CLOCHE_TAKE(Store::of(offer_.options)).find(summary.stored_name()))) {
    drop(entry);
    return no_kept_session(summary.stored_name());
  }
  const Value recorded = CLOCHE_TAKE(read_record(file_of(summary), kKeptVersion)).take("options");
  Wish wish{asked != nullptr ? with_nature_of(*asked, recorded) : recorded};
  wish.options = CLOCHE_TAKE(offer_.narrow(CLOCHE_TAKE(OptionRequest::read(wish.asked))));
  wish.options.tools = std::move(tools);
  const bool is_changed =
      asked != nullptr && !is_same_object(lasting_options(wish.asked, wish.options), recorded);
  if (opened && !is_changed) {
    return *std::move(opened);
  }
  // It must not go on with grants that this client has left out.
  if (opened) {
    opened->use = nullptr;
    if (!opened->hosted->end_if_idle_for({})) {
      return Error{cat("the session ", quote(summary.stored_name()), " is in use with other ",
                       "options; give the same ones, or connect to it by its id"),
                   EBUSY};
    }
  }
  Opened started = CLOCHE_TAKE(start(entry, wish));
  CLOCHE_TRY(is_changed ? write(entry, wish.asked, wish.options) : Expected<void>());
  return started;
}

Expected<KeptSessions::Opened> KeptSessions::open(Wish wish) {
  for (;;) {
    if (const std::shared_ptr<Entry> entry = wish.name.empty() ? nullptr : entry_of(wish.name)) {
      if (wish.make) {
        return name_is_taken(wish.name);
      }
      const std::lock_guard turn(entry->turn);
      if (auto opened = reopen(*entry, &wish.asked, wish.options.tools);
          opened || !entry->is_gone) {
        return opened;
      }
    }
    std::shared_ptr<Entry> entry;
    std::unique_lock<std::mutex> turn;
    // Another client may have made one of that name just now.
    if ((entry = CLOCHE_TAKE(add({new_session_id(), wish.name, now()}, turn)))) {
      auto opened = create(*entry, std::move(wish));
      if (!opened) {
        drop(*entry);
      }
      return opened;
    }
  }
}

Expected<KeptSessions::Opened> KeptSessions::connect(const std::string& id_or_name,
                                                     std::vector<Tool> tools) {
  if (const std::shared_ptr<Entry> entry = entry_of(id_or_name)) {
    const std::lock_guard turn(entry->turn);
    return reopen(*entry, nullptr, std::move(tools));
  }
  if (std::optional<Opened> opened = use_if_open(registry_.find<ClientSession>(id_or_name))) {
    return *std::move(opened);
  }
  return no_kept_session(id_or_name);
}

Expected<void> KeptSessions::keep(ClientSession& hosted, const std::string& name) {
  const std::shared_ptr<Session> session = hosted.session();
  if (!session) {
    return fail("the session is closed");
  }
  if (const std::shared_ptr<Entry> entry = entry_of(hosted.id())) {
    const std::lock_guard turn(entry->turn);
    if (entry->is_gone) {
      return no_kept_session(hosted.id());
    }
    if (!name.empty() && name != entry->summary.stored_name()) {
      return fail("the session is kept already, as ", quote(entry->summary.stored_name()));
    }
    return write(*entry, hosted.asked(), session->options());
  }
  std::shared_ptr<Entry> entry;
  std::unique_lock<std::mutex> turn;
  if (!(entry = CLOCHE_TAKE(add({hosted.id(), name, hosted.started()}, turn)))) {
    return name_is_taken(name.empty() ? hosted.id() : name);
  }
  Expected<void> stored = [&]() -> Expected<void> {
    CLOCHE_TRY(CLOCHE_TAKE(Store::of(offer_.options)).check_free(entry->summary.stored_name()));
    CLOCHE_TRY(write(*entry, hosted.asked(), session->options()));
    return session->store_as(entry->summary.stored_name());
  }();
  if (!stored) {
    drop(*entry);
    return stored;
  }
  return hosted.mark_kept();
}

Expected<void> KeptSessions::remove(const std::string& id_or_name) {
  const std::shared_ptr<Entry> entry = entry_of(id_or_name);
  if (!entry) {
    return no_kept_session(id_or_name);
  }
  const std::lock_guard turn(entry->turn);
  if (entry->is_gone) {
    return {};
  }
  if (const auto hosted = registry_.find<ClientSession>(entry->summary.id)) {
    hosted->end();
  }
  CLOCHE_TRY(CLOCHE_TAKE(Store::of(offer_.options)).remove_when_free(entry->summary.stored_name()));
  drop(*entry);
  std::ignore = check_room();
  return {};
}

}  // namespace cloche::service
