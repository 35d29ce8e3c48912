// A computer's link, with its commands and watches, to a guest whose every frame the caller writes.
#pragma once

#include "session/computer/commands.h"
#include "session/computer/watches.h"
#include "tiers/native/agent_sandbox.h"
#include "wire/value_codec.h"

namespace cloche::test {

class ScriptedGuest {
 public:
  /// The command that the guest has, and its streams.
  static constexpr std::uint32_t kPid = 7;
  static constexpr std::uint32_t kInput = 4;
  static constexpr std::uint32_t kOutput = 5;

  explicit ScriptedGuest(std::pair<Fd, Fd> ends = *socket_pair())
      : agent(std::move(ends.first), 1 << 20),
        link(std::make_unique<Walls>(std::move(ends.second)), *Wakeup::create()) {}
  ~ScriptedGuest() { link.close(); }

  static Value one_command() {
    const auto stream = [](std::uint32_t id) {
      return Value::Map{{"id", id}, {"sending", id == kOutput}, {"receiving", id == kInput}};
    };
    const Value::List streams{stream(kInput), stream(kOutput), stream(0), stream(0)};
    return Value::Map{{"commands", Value::List{Value::Map{{"pid", kPid}, {"streams", streams}}}}};
  }

  /// `found` is the answer to `take_over`.
  bool start(const Value& found) {
    std::thread answering([&] { answer(found); });
    const auto started =
        link.start({&commands, &watches}, {}, [&](const Value& answer) { commands.adopt(answer); });
    answering.join();
    return static_cast<bool>(started);
  }

  /// Waits for a request, and answers it.
  void answer(const Value& value) {
    const Frame request = *agent.receive_until(Clock::now() + std::chrono::minutes(2));
    const auto payload = encode_success(value, 1 << 20);
    send(CLOCHE_FRAME_RESULT, request.id, payload ? *payload : "");
  }

  void send(std::uint32_t type, std::uint32_t id, std::string_view payload) {
    agent.queue(type, id, payload);
    while (!agent.flush()) {
      agent.wait_without_receiving(Clock::now() + std::chrono::seconds(1), -1);
    }
  }

  Channel agent;
  computer::AgentLink link;
  computer::Commands commands{link};
  computer::Watches watches{link};

 private:
  class Walls final : public AgentSandbox {
   public:
    explicit Walls(Fd socket) : channel_(std::move(socket), 1 << 20) {}
    Channel& channel() override { return channel_; }
    Death kill() override { return {}; }
    Duration cpu_time() override { return {}; }
    void fill_usage(Usage& /*usage*/) override {}

   private:
    Channel channel_;
  };
};

}  // namespace cloche::test
