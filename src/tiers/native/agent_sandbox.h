#pragma once

#include "tiers/sandbox.h"

namespace cloche {

/// What is the same in every sandbox whose guest is the agent.
class AgentSandbox : public Sandbox {
 public:
  Channel& channel() override = 0;
  void begin_call(std::uint32_t /*id*/, const CallBudget& /*budget*/) override {}
  Expected<void> take_tier_frame(Frame& frame) override;
  void interrupt(std::uint32_t id) override;
  /// Whoever shares the agent decides when its processes stand still.
  void set_frozen(bool /*frozen*/) override {}

  /// Where the reports of its proxy are read (`Proxy::reports`), or -1. A save may change it.
  virtual int proxy_reports() const { return -1; }
  /// How many processes were killed from outside the guest for their memory.
  virtual std::uint64_t memory_kills() { return 0; }
  /// Not 0 where the agent itself must keep the guest's memory below this.
  virtual std::uint64_t memory_to_guard() const { return 0; }

 private:
  std::uint32_t interrupted_ = 0;
};

}  // namespace cloche
