#include "session/store/named_session.h"

#include "base/errors.h"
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
  Store store = CLOCHE_TAKE(Store::open(options.state_dir));
  if (restored) {
    const Fd lock = CLOCHE_TAKE(store.lock(options.name, {}));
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

Expected<void> NamedSession::lock(Guest& guest, const std::function<bool()>& give_up) {
  if (!store_) {
    store_ = CLOCHE_TAKE(Store::open(place_.state_dir));
  }
  lock_ = CLOCHE_TAKE(store_->lock(name_, give_up));
  guest_ = &guest;
  const std::optional<Store::Summary> stored = CLOCHE_TAKE(store_->find(name_));
  if (!stored && !cursor_.revision.empty()) {
    return fail("the session ", quote(name_), " has been removed");
  }
  decision_ = stored ? stored->decision : std::nullopt;
  if (stored && (stale_ || stored->revision != cursor_.revision)) {
    if (stored->language != name_of(place_.language) || stored->tier != name_of(place_.tier)) {
      return fail("the name ", quote(name_), " now belongs to a ", stored->language,
                  " session of the ", stored->tier, " tier");
    }
    guest.adopt(CLOCHE_TAKE(store_->load(name_, cursor_)));
    stale_ = false;
  }
  return {};
}

void NamedSession::unlock(bool stay_connected) {
  lock_.reset();
  if (!stay_connected) {
    store_.reset();
  }
}

void NamedSession::note_effects(const std::vector<Effect>& effects) {
  unsaved_effects_.insert(unsaved_effects_.end(), effects.begin(), effects.end());
}

Expected<void> NamedSession::save(SessionState& state, std::size_t event_bytes) {
  stale_ = true;
  CLOCHE_TRY(make_storable(state, place_));
  CLOCHE_TRY(store_->save(name_, state, event_bytes, std::exchange(unsaved_effects_, {}), cursor_));
  stale_ = false;
  return {};
}

Expected<void> NamedSession::save_fresh() {
  return save(guest_->state(), guest_->state().history.events.size());
}

Expected<void> NamedSession::acknowledge() {
  SessionState& state = guest_->state();
  const wasm::History& history = state.history;
  if (is_machine_tier(state.tier)) {
    stale_ = true;
    CLOCHE_TRY(guest_->compact());
  }
  if (!history.complete) {
    stale_ = true;
    return guest_->compact();
  }
  return save(state, history.events.size());
}

void NamedSession::reach_call() { events_at_call_ = guest_->state().history.events.size(); }

Expected<void> NamedSession::record(const Effect* effect) {
  if (effect != nullptr) {
    unsaved_effects_.push_back(*effect);
  }
  SessionState& state = guest_->state();
  if (is_machine_tier(state.tier)) {
    return record_machine(effect != nullptr);
  }
  if (state.history.complete) {
    return save(state, events_at_call_);
  }
  // This run can no longer be replayed. If the host dies, the session must come back as it was
  // before the run, and not at an earlier point within it, from which it would repeat effects.
  if (cursor_.generation == kRewound && unsaved_effects_.empty()) {
    return {};
  }
  const wasm::History& history = state.history;
  const wasm::History::Mark& mark = state.run->before;
  SessionState before{state.language,
                      {history.guest_id, history.checkpoint, history.events.substr(0, mark.events),
                       history.frames.substr(0, mark.frames), mark.replay_time, true, kRewound},
                      state.configuration,
                      state.last_id};
  return save(before, before.history.events.size());
}

Expected<void> NamedSession::record_machine(bool starts_effect) {
  SessionState& state = guest_->state();
  if (!starts_effect) {
    return {};
  }
  // A machine has no journal. The one that was saved at a pause serves for the approved call, whose
  // outcome is unknown if the host dies. From there it would repeat any later effect, so with the
  // next one the stored session goes back to before the run.
  if (state.run->machine) {
    CLOCHE_TRY(save(state, 0));
    state.run->machine = {};
    return {};
  }
  stale_ = true;
  CLOCHE_TRY(state.machine.pack(place_));
  SessionState before{.language = state.language,
                      .last_id = state.last_id,
                      .tier = state.tier,
                      .machine = state.machine};
  return save(before, 0);
}

}  // namespace cloche
