#include "tiers/wasm/history.h"

#include <algorithm>

#include "base/large_buffers.h"
#include "wire/frame.h"

namespace cloche::wasm {

void History::add_events(std::string_view more) {
  complete = complete && events.size() + more.size() <= kMostEventBytes;
  if (complete) {
    events += more;
  }
}

void History::add_frame(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  complete =
      complete && frames.size() + sizeof(cloche_frame_header) + payload.size() <= kMostFrameBytes;
  if (!complete) {
    return;
  }
  // Room that is never written to costs nothing, but each growth would copy the journal again.
  if (const std::size_t size = frames.size() + sizeof(cloche_frame_header) + payload.size();
      payload.size() >= kLargeBuffer && size > frames.capacity()) {
    reserve_large(frames, std::min(4 * size, kMostFrameBytes));
  }
  append_frame(frames, type, id, payload);
}

void History::rewind(const Mark& to) {
  events.resize(to.events);
  frames.resize(to.frames);
  events.shrink_to_fit();
  frames.shrink_to_fit();
  replay_time = to.replay_time;
  complete = to.complete;
  ++generation;
}

void History::restart(std::shared_ptr<const Checkpoint> from) {
  checkpoint = std::move(from);
  rewind({});
}

}  // namespace cloche::wasm
