#pragma once

#include "tiers/sandbox.h"

namespace cloche {

/// What is the same in every sandbox whose guest is the agent.
class AgentSandbox : public Sandbox {
 public:
  void begin_call(std::uint32_t id, const CallBudget& budget) override;
  Expected<void> take_tier_frame(Frame& frame) override;
  void interrupt(std::uint32_t id) override;
  /// The agent answers requests for files by itself, so only a resumed call thaws the rest.
  void set_frozen(bool frozen) override;

 protected:
  /// For a guest that was saved, perhaps while it was frozen.
  void assume_frozen() { frozen_ = true; }
  /// Sends a frame that has no payload.
  void tell(std::uint32_t type, std::uint32_t id);

 private:
  std::uint32_t interrupted_ = 0;
  bool frozen_ = false;
};

}  // namespace cloche
