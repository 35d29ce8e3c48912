#include "service/handles.h"

#include <algorithm>
#include <ctime>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/spin.h"
#include "policy/traits.h"
#include "service/log.h"
#include "session/store/store.h"

namespace cloche::service {
namespace {

constexpr std::chrono::milliseconds kBetweenLooks{50};
constexpr std::string_view kHandlePrefix = "mcp-";
constexpr std::size_t kHandleBytes = 16;
constexpr std::int64_t kDay = 24 * 60 * 60;
/// What a server that was killed has left, and pauses that nobody came back to.
constexpr std::int64_t kLifeOfLeftovers = kDay;
constexpr std::int64_t kLifeOfPauses = 30 * kDay;
constexpr std::size_t kMostPauses = 256;

Error no_such_session(std::string_view handle) {
  return fail("there is no session ", quote(handle),
              "; it may have expired. Leave out `session` to start a new one");
}

Expected<void> sweep(const Options& place, std::string_view ended) {
  Store store = CLOCHE_TAKE(Store::of(place));
  std::vector<Store::Summary> stored = CLOCHE_TAKE(store.list());
  std::erase_if(stored, [&](const Store::Summary& session) { return !is_handle(session.name); });
  std::ranges::sort(stored, std::greater(), &Store::Summary::updated);
  std::size_t pauses = 0;
  for (const Store::Summary& session : stored) {
    const std::int64_t age = std::time(nullptr) - session.updated;
    const bool useless = session.status == "paused"
                             ? ++pauses > kMostPauses || age > kLifeOfPauses
                             : session.name == ended || age > kLifeOfLeftovers;
    if (!useless) {
      continue;
    }
    if (const auto lock = store.lock(session.name, [] { return true; })) {
      const auto latest = CLOCHE_TAKE(store.find(session.name));
      if (latest && latest->revision == session.revision) {
        CLOCHE_TRY(store.remove(session.name));
      }
    }
  }
  return {};
}

std::vector<Tool> tools_for(Language language, const std::vector<Tool>& tools) {
  return is_shell(language) ? std::vector<Tool>() : tools;
}

}  // namespace

struct Lease::Entry final : HostedSession {
  Entry(Handles& of, std::string handle)
      : HostedSession(of.registry_, std::move(handle)), owner(of) {}

  void tend() override { end_after(owner.registry_.caps().idle_timeout); }
  void retire() override { end_after({}); }
  void end_after(Duration idle) {
    const std::lock_guard lock(owner.mutex_);
    owner.end_if_idle_for(*this, idle);
  }

  Handles& owner;
  /// Guards the rest.
  std::timed_mutex turn;
  Handles::Tools tools;
  Result unreported;
};

Lease::Lease(std::shared_ptr<Entry> entry, Hosted::Use use, std::unique_lock<std::timed_mutex> turn)
    : entry_(std::move(entry)),
      use_(std::move(use)),
      session_(entry_->session()),
      turn_(std::move(turn)) {}

const std::string& Lease::handle() const { return entry_->id(); }
Result& Lease::unreported() { return entry_->unreported; }

Expected<Result> Lease::resume(const RunOptions& call) {
  return entry_->resume(*session_, std::nullopt, call);
}

Expected<std::optional<Pending>> Lease::question() const {
  std::optional<Question> asked = CLOCHE_TAKE(entry_->question());
  return asked ? std::optional(std::move(asked->call)) : std::nullopt;
}

Expected<void> Lease::answer(const std::string& id, bool approve) {
  const Expected<void> given = entry_->answer(id, {.approve = approve, .by = "the MCP client"});
  return given || given.error().kind == ErrorKind::kConflict ? Expected<void>() : given;
}

Expected<void> Handles::Setup::check_hidden() const {
  return stores_sessions ? offer.check_hidden("sessions") : Expected<void>();
}

Handles::Handles(Setup setup, Registry& registry) : setup_(std::move(setup)), registry_(registry) {
  clean_store();
}

// Closing waits for what tends the entries, which refer to this.
Handles::~Handles() {
  registry_.close();
  for (const auto& entry : registry_.all<Entry>()) {
    entry->retire();
  }
}

bool is_handle(std::string_view name) {
  return name.starts_with(kHandlePrefix) &&
         is_hex(name.substr(kHandlePrefix.size()), 2 * kHandleBytes);
}

void Handles::clean_store(std::string_view ended) const {
  if (!setup_.stores_sessions) {
    return;
  }
  const auto swept = sweep(offer().options, ended);
  if (!swept) {
    log("fault", {{"error", "cannot clean up stored sessions: " + swept.error().message}});
  }
}

bool Handles::has(const std::string& handle) const {
  return registry_.find<Entry>(handle) != nullptr;
}

bool Handles::end_if_idle_for(Entry& entry, Duration time) const {
  const bool ended = entry.end_if_idle_for(time);
  if (ended) {
    clean_store(entry.id());
  }
  return ended;
}

bool Handles::end_longest_unused() {
  const std::vector<std::shared_ptr<Entry>> entries = registry_.all<Entry>();
  const auto oldest = std::ranges::min_element(entries, {}, [](const auto& entry) {
    return entry->idle_since().value_or(Clock::time_point::max());
  });
  return oldest != entries.end() && end_if_idle_for(**oldest, {});
}

Expected<std::shared_ptr<void>> Handles::make_room(const Options& options) {
  const Caps& caps = registry_.caps();
  // No other session is to end for one that can never fit.
  if (caps.max_memory && options.memory > caps.max_memory) {
    return fail("a session of the ", name_of(options.tier), " tier takes more than the server's ",
                describe_size(*caps.max_memory), " of memory (--max-memory); choose another tier");
  }
  auto reserved = registry_.capacity().reserve(options);
  while (!reserved && end_longest_unused()) {
    reserved = registry_.capacity().reserve(options);
  }
  if (!reserved && registry_.all<Entry>().size() >= caps.max_sandboxes) {
    return fail("all ", caps.max_sandboxes, " sessions are busy; try again when a call has ended");
  }
  return reserved;
}

Expected<Lease> Handles::open(const std::string& handle, Options options, const Tools& tools,
                              std::unique_lock<std::mutex>& lock) {
  std::shared_ptr<void> reservation = CLOCHE_TAKE(make_room(options));
  // It is listed before it opens, so that a second request for a stored session waits for this one.
  const auto entry = std::make_shared<Entry>(*this, handle);
  Hosted::Use use = entry->use();
  std::unique_lock turn(entry->turn, std::try_to_lock);
  CLOCHE_TRY(registry_.add(entry));
  lock.unlock();
  options.id = handle;
  options.tools = tools_for(options.language, *tools);
  if (setup_.stores_sessions && traits_of(options.tier).saves_memory) {
    options.name = handle;
  }
  auto session = Session::open(std::move(options));
  if (!session) {
    entry->end();
    return session.error();
  }
  entry->fill(*std::move(session), std::move(reservation));
  entry->tools = tools;
  return Lease(entry, std::move(use), std::move(turn));
}

Expected<Lease> Handles::create(std::optional<Language> language, std::optional<Tier> tier,
                                const Tools& tools) {
  Options options = CLOCHE_TAKE(offer().choose(language, tier));
  std::unique_lock lock(mutex_);
  return open(cat(kHandlePrefix, random_hex(kHandleBytes)), std::move(options), tools, lock);
}

Expected<Options> Handles::options_of_stored(const std::string& handle) const {
  if (!setup_.stores_sessions || !is_handle(handle)) {
    return no_such_session(handle);
  }
  Store store = CLOCHE_TAKE(Store::of(offer().options));
  const std::optional<Store::Summary> stored = CLOCHE_TAKE(store.find(handle));
  if (!stored) {
    return no_such_session(handle);
  }
  return offer().choose(CLOCHE_TAKE(parse_language(stored->language)),
                        CLOCHE_TAKE(parse_tier(stored->tier)));
}

Expected<Lease> Handles::find(const std::string& handle, const Tools& tools,
                              const std::function<bool()>& give_up) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Entry> entry = registry_.find<Entry>(handle);
  if (!entry) {
    return open(handle, CLOCHE_TAKE(options_of_stored(handle)), tools, lock);
  }
  Hosted::Use use = entry->use();
  lock.unlock();
  std::unique_lock turn(entry->turn, std::defer_lock);
  while (!turn.try_lock_for(kBetweenLooks)) {
    if (give_up()) {
      return fail("the session is busy with another call");
    }
  }
  Lease lease(entry, std::move(use), std::move(turn));
  if (!lease.session_) {
    return no_such_session(handle);
  }
  if (entry->tools != tools) {
    CLOCHE_TRY(lease.session_->set_tools(tools_for(lease.options().language, *tools)));
    entry->tools = tools;
  }
  return lease;
}

}  // namespace cloche::service
