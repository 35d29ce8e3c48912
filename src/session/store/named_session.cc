#include "session/store/named_session.h"

#include <ctime>

#include "base/errors.h"
#include "policy/traits.h"
#include "session/store/pruning.h"
#include "session/store/snapshot.h"

namespace cloche {
namespace {

/// The generation of a stored journal that has been cut back to the start of the running call.
constexpr std::uint64_t kRewound = UINT64_MAX;

}  // namespace

NamedSession::NamedSession(const Options& options, Store store)
    : name_(options.name),
      place_{.language = options.language, .tier = options.tier, .state_dir = options.state_dir},
      store_(std::move(store)) {}

Expected<std::unique_ptr<NamedSession>> NamedSession::open(Options& options,
                                                           std::optional<SessionState>& restored) {
  Store store = CLOCHE_TAKE(Store::of(options));
  const Clock::time_point deadline =
      Clock::now() + CLOCHE_TAKE(limits_of_call(options, {})).timeout;
  store.set_patience({deadline});
  remove_partial_copies(options.state_dir);
  if (restored) {
    const QueuedLock lock = CLOCHE_TAKE(store.lock(options.name, {}, deadline));
    CLOCHE_TRY(make_storable(*restored, options));
    CLOCHE_TRY(store.create(options.name, *restored));
  }
  if (const std::optional<Store::Summary> stored = CLOCHE_TAKE(store.find(options.name))) {
    const Language language = CLOCHE_TAKE(parse_language(stored->language));
    // Python is what a caller gets by naming no language.
    if (options.language != language && options.language != Language::kPython) {
      return fail("the session ", quote(options.name), " is a ", name_of(language),
                  " session, not ", name_of(options.language));
    }
    options.language = language;
    CLOCHE_TRY(take_stored_tier(options, CLOCHE_TAKE(parse_tier(stored->tier)),
                                cat("the session ", quote(options.name))));
  }
  return std::unique_ptr<NamedSession>(new NamedSession(options, std::move(store)));
}

Expected<std::unique_ptr<NamedSession>> NamedSession::claim(const Options& options, Guest& guest) {
  std::unique_ptr<NamedSession> named(new NamedSession(options, CLOCHE_TAKE(Store::of(options))));
  // The first look spares a wait for the lock of a session that is in use.
  CLOCHE_TRY(named->store_.check_free(options.name));
  named->allow(options.timeout);
  named->lock_.emplace(
      CLOCHE_TAKE(named->store_.lock(options.name, {}, named->patience_.deadline)));
  CLOCHE_TRY(named->store_.check_free(options.name));
  named->guest_ = &guest;
  return named;
}

Expected<bool> NamedSession::look_if_busy(Guest& guest) {
  if (store_.lock(name_, [] { return true; })) {
    return false;
  }
  const std::optional<Store::Summary> stored = CLOCHE_TAKE(store_.find(name_));
  if (!stored) {
    return false;
  }
  stale_ = true;
  cursor_.revision = stored->revision;
  if (stored->status == "paused") {
    guest.adopt(CLOCHE_TAKE(store_.load(name_, cursor_)));
  }
  return true;
}

Expected<void> NamedSession::lock(Guest& guest, Patience patience) {
  patience_ = std::move(patience);
  store_.set_patience(patience_);
  if (!held_) {
    lock_.emplace(CLOCHE_TAKE(store_.lock(name_, patience_.give_up, patience_.deadline)));
  }
  guest_ = &guest;
  const std::optional<Store::Summary> stored = CLOCHE_TAKE(store_.find(name_));
  if (!stored && !cursor_.revision.empty()) {
    return fail("the session ", quote(name_), " has been removed");
  }
  decision_ = stored ? stored->decision : std::nullopt;
  // A log is only added to within the turn that made its revision, so the revision tells all.
  // The guest of a session that is held is newer than all that is stored, even if a save has
  // failed.
  stale_ = stale_ && !held_;
  if (stored && !held_ && (stale_ || must_reload_ || stored->revision != cursor_.revision)) {
    if (stored->language != name_of(place_.language) || stored->tier != name_of(place_.tier)) {
      return fail("the name ", quote(name_), " now belongs to a ", stored->language,
                  " session of the ", stored->tier, " tier");
    }
    stale_ = true;
    guest.adopt(CLOCHE_TAKE(store_.load(name_, cursor_)));
    guest.state().drop_run_of_jail();
    journal_.set_size(guest.state().changes.size());
    stale_ = must_reload_ = false;
  }
  return {};
}

void NamedSession::unlock() {
  logged_.reset();
  if (guest_ != nullptr && !guest_->is_awake()) {
    must_reload_ = must_reload_ || held_ || journal_.size() != guest_->state().changes.size();
    held_ = false;
  }
  if (!held_) {
    lock_.reset();
  }
  patience_ = {};
  store_.set_patience({});
}

void NamedSession::allow(Duration timeout) {
  patience_.deadline = Clock::now() + timeout;
  store_.set_patience(patience_);
}

void NamedSession::note_effects(const std::vector<Effect>& effects) {
  for (const Effect& effect : effects) {
    cursor_.new_effects.push_back({effect, std::time(nullptr)});
  }
}

Expected<void> NamedSession::save(SessionState& state, std::size_t event_bytes) {
  stale_ = true;
  logged_.reset();
  CLOCHE_TRY(make_storable(state, place_));
  CLOCHE_TRY(store_.save(name_, state, event_bytes, cursor_));
  stored_within_call_ = state.run.has_value();
  stale_ = false;
  return {};
}

Expected<void> NamedSession::save_and_log(SessionState& state, std::size_t event_bytes) {
  stale_ = true;
  logged_.reset();
  CLOCHE_TRY(make_storable(state, place_));
  CallLog log = CLOCHE_TAKE(store_.save_with_log(name_, state, event_bytes, cursor_));
  stored_within_call_ = true;
  logged_ = {std::move(log), cursor_.events, cursor_.frames, state.run.has_value()};
  stale_ = false;
  return {};
}

Expected<void> NamedSession::log(const CallLog::Entry& entry) {
  stale_ = true;
  CLOCHE_TRY(logged_->log.add(entry));
  logged_->events += entry.events.size();
  logged_->frames += entry.frames.size();
  stale_ = false;
  return {};
}

Expected<void> NamedSession::save_fresh() {
  return save(guest_->state(), guest_->state().history.events.size());
}

Expected<void> NamedSession::acknowledge() {
  SessionState& state = guest_->state();
  if (!state.history.complete) {
    stale_ = true;
    CLOCHE_TRY(guest_->compact());
  }
  return save(state, state.history.events.size());
}

Expected<void> NamedSession::hold() {
  if (!held_) {
    // The new revision tells other handles that their guests are out of date.
    CLOCHE_TRY(save(guest_->state(), 0));
    held_ = true;
  }
  return {};
}

Expected<void> NamedSession::acknowledge_without_guest(bool ran_code) {
  SessionState& state = guest_->state();
  if ((ran_code && !state.is_behind) || state.run || stored_within_call_ ||
      !cursor_.new_effects.empty()) {
    state.is_behind = state.is_behind || ran_code;
    // If this fails, the next one must try again.
    stored_within_call_ = true;
    return save(state, 0);
  }
  return {};
}

Expected<void> NamedSession::save_whole(bool goes_on, bool stays_held) {
  const auto journal = journal_.hold();
  SessionState& state = guest_->state();
  const std::shared_ptr<computer::SharedSandbox> native = guest_->native();
  // A paused machine is stored beside the one from before its call, whose changes go on counting.
  const bool is_base = !state.run || !traits_of(state.tier).saves_memory;
  CLOCHE_TRY(is_base ? native->agent().track_changes() : Expected<void>());
  Expected<void> saved = guest_->save_for_store(goes_on);
  saved = saved ? save(state, 0) : saved;
  if (!saved) {
    native->agent().forget_changes();
    return saved;
  }
  if (is_base) {
    journal_.set_size(0);
  }
  held_ = stays_held;
  return {};
}

void NamedSession::reach_call() { events_at_call_ = guest_->state().history.events.size(); }

Expected<void> NamedSession::record(const Effect* effect) {
  SessionState& state = guest_->state();
  UnfinishedRun& run = *state.run;
  std::erase_if(run.appends, [&](std::uint32_t id) { return !run.awaits(id); });
  CallLog::Entry entry;
  if (effect != nullptr) {
    is_writing_ = effect->kind == "write";
    entry.effect = &cursor_.new_effects.emplace_back(PastEffect{*effect, std::time(nullptr)});
  }
  entry.is_writing = is_writing_ || (effect == nullptr && !run.appends.empty());
  if (!traits_of(state.tier).is_native) {
    return state.history.complete ? record_run(entry) : record_effect_alone(entry);
  }
  if (effect == nullptr) {
    return {};
  }
  if (!run.machine) {
    return record_effect_alone(entry);
  }
  // A machine has no journal. The one that was saved at a pause serves for the approved call, whose
  // outcome is unknown if the host dies. From there it would repeat any later effect.
  CLOCHE_TRY(save(state, 0));
  run.machine = {};
  return {};
}

Expected<void> NamedSession::record_run(CallLog::Entry entry) {
  SessionState& state = guest_->state();
  // A pause and held frames have no place in the log.
  if (logged_ && logged_->has_run && !state.run->gate && state.run->held.empty()) {
    entry.run = &*state.run;
    entry.events =
        std::string_view(state.history.events).substr(0, events_at_call_).substr(logged_->events);
    entry.frames = std::string_view(state.history.frames).substr(logged_->frames);
    if (logged_->log.has_room_for(entry)) {
      return log(entry);
    }
  }
  return save_and_log(state, events_at_call_);
}

Expected<void> NamedSession::record_effect_alone(const CallLog::Entry& entry) {
  if (logged_ && !logged_->has_run && logged_->log.has_room_for(entry)) {
    return entry.effect != nullptr ? log(entry) : Expected<void>();
  }
  // If the host dies, the session must come back as it was before the run, and not at an earlier
  // point within it, from which it would repeat effects.
  SessionState& state = guest_->state();
  stale_ = true;
  CLOCHE_TRY(state.machine.pack(place_));
  const wasm::History& history = state.history;
  const wasm::History::Mark& mark = state.run->before;
  SessionState before{
      .language = state.language,
      .history = {history.guest_id, history.checkpoint, history.events.substr(0, mark.events),
                  history.frames.substr(0, mark.frames), mark.replay_time, true, kRewound},
      .configuration = traits_of(state.tier).is_native ? "" : state.configuration,
      .last_id = state.last_id,
      .tier = state.tier,
      .machine = state.machine,
      .changes = state.changes,
      .is_behind = state.is_behind,
      .libraries = state.libraries};
  return save_and_log(before, before.history.events.size());
}

}  // namespace cloche
