#include "session/store/journal_steps.h"

#include "base/compression.h"
#include "base/errors.h"
#include "session/store/snapshot.h"
#include "wire/bytes.h"

namespace cloche {
namespace {

/// A step holds a description beside its part of the journal.
constexpr std::uint64_t kLargestStep = 2 * wasm::History::kMostFrameBytes;

}  // namespace

Expected<std::optional<std::string>> JournalSteps::step_to(const SessionState& state) const {
  const wasm::History& history = state.history;
  if (guest_id_.empty() || guest_id_ != history.guest_id || generation_ != history.generation ||
      checkpoint_.owner_before(history.checkpoint) ||
      history.checkpoint.owner_before(checkpoint_)) {
    return std::nullopt;
  }
  const std::size_t patches = history.checkpoint ? history.checkpoint->patches.size() : 0;
  const std::string description =
      write_description(state, {patches, history.events.size(), history.frames.size(), 0, 0});
  std::string step;
  for (const std::string_view part :
       {std::string_view(description), std::string_view(history.events).substr(events_),
        std::string_view(history.frames).substr(frames_)}) {
    step.append(bytes_of(static_cast<std::uint32_t>(part.size()))).append(part);
  }
  return CLOCHE_TAKE(compress(step));
}

void JournalSteps::note(const SessionState& state) {
  guest_id_ = state.history.guest_id;
  checkpoint_ = state.history.checkpoint;
  generation_ = state.history.generation;
  events_ = state.history.events.size();
  frames_ = state.history.frames.size();
}

Expected<SessionState> take_steps(SessionState state, std::span<const std::string> steps) {
  if (steps.empty()) {
    return state;
  }
  wasm::History& history = state.history;
  Bulk bulk{.patches = history.checkpoint ? history.checkpoint->patches : "",
            .events = std::move(history.events),
            .frames = std::move(history.frames)};
  std::string description;
  for (const std::string& packed : steps) {
    const std::string step = CLOCHE_TAKE(decompress(packed, kLargestStep));
    ByteReader reader(step);
    description = reader.take_sized().value_or("");
    bulk.events += reader.take_sized().value_or("");
    bulk.frames += reader.take_sized().value_or("");
    if (bulk.events.size() + bulk.frames.size() > kLargestStep) {
      return fail("its journal is too long");
    }
  }
  // It has the sizes of the whole, and so notices a step that is missing or cut short.
  return read_description(description, std::move(bulk));
}

}  // namespace cloche
