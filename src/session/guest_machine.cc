// What a guest does in the tiers whose state is a saved machine.
#include "base/errors.h"
#include "session/guest.h"

namespace cloche {

Expected<void> Guest::start_machine() {
  MachineState& from = state_.latest_machine();
  CLOCHE_TRY(from.unpack(options_));
  auto started = CLOCHE_TAKE(MachineSandbox::start(options_, from.saved.get()));
  machine_ = started.get();
  sandbox_ = std::move(started);
  // Its network is new, and the kernel learns of that with its settings.
  state_.configuration.clear();
  if (options_.name.empty()) {
    // Only a named session saves after each call, so these would be out of date at once.
    from = state_.machine = {};
  }
  return {};
}

Expected<MachineState> Guest::save_machine(bool goes_on) {
  std::uint64_t held_bytes = 0;
  const auto keep = [&](Frame frame) -> Expected<void> {
    held_bytes += sizeof frame + frame.payload.size();
    if (!state_.run || frame.type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
      return fail("the guest sent a frame of type ", frame.type, " out of turn");
    }
    if (held_bytes > options_.max_message) {
      return fail("the guest sent more than ", describe_size(options_.max_message),
                  " while paused");
    }
    state_.run->held.push_back(std::move(frame));
    return {};
  };
  return MachineState{CLOCHE_TAKE(goes_on ? machine_->save(keep) : machine_->save_last(keep))};
}

}  // namespace cloche
