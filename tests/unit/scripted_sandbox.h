#pragma once

#include "tiers/sandbox.h"

namespace cloche {

/// A guest whose every byte the test has written beforehand.
class ScriptedSandbox : public Sandbox {
 public:
  ScriptedSandbox(Fd socket, std::uint64_t limit) : channel_(std::move(socket), limit) {}
  Channel& channel() override { return channel_; }
  void begin_call(std::uint32_t /*id*/, const CallBudget& /*budget*/) override {}
  Expected<void> take_tier_frame(Frame& /*frame*/) override { return Error{"not a worker"}; }
  void interrupt(std::uint32_t /*id*/) override {}
  void set_frozen(bool /*frozen*/) override {}
  Death kill() override {
    killed = true;
    return {.message = "killed"};
  }
  Duration cpu_time() override { return {}; }
  void fill_usage(Usage& /*usage*/) override {}

  bool killed = false;

 private:
  Channel channel_;
};

}  // namespace cloche
