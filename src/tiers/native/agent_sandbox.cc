#include "tiers/native/agent_sandbox.h"

#include "base/errors.h"

namespace cloche {

void AgentSandbox::begin_call(std::uint32_t /*id*/, const CallBudget& /*budget*/) {
  if (std::exchange(frozen_, false)) {
    tell(CLOCHE_FRAME_FREEZE, 0);
  }
}

Expected<void> AgentSandbox::take_tier_frame(Frame& frame) {
  return fail("it sent a frame of type ", frame.type);
}

void AgentSandbox::interrupt(std::uint32_t id) {
  if (std::exchange(interrupted_, id) != id) {
    tell(CLOCHE_FRAME_INTERRUPT, id);
  }
}

void AgentSandbox::set_frozen(bool frozen) {
  if (frozen && !std::exchange(frozen_, true)) {
    tell(CLOCHE_FRAME_FREEZE, 1);
  }
}

void AgentSandbox::tell(std::uint32_t type, std::uint32_t id) {
  channel().queue(type, id, {});
  channel().flush();
}

}  // namespace cloche
