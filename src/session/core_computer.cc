// A native session's commands and ports, and how they come by its agent without a turn.
#include <unistd.h>

#include <cerrno>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "policy/limits.h"
#include "session/computer/command_run.h"
#include "session/computer/port_forward.h"
#include "session/core.h"

namespace cloche {

using computer::Agent;

std::shared_ptr<Agent> Session::Core::use_open_agent() {
  std::unique_lock lock(outside_);
  const std::shared_ptr<computer::SharedSandbox> guest = open_guest_;
  if (!guest || closed_ || !guest->agent().link().is_running()) {
    return nullptr;
  }
  ++agent_users_;
  lock.unlock();
  return {&guest->agent(), [guest, self = shared_from_this()](Agent* /*the guest's*/) {
            const std::lock_guard releasing(self->outside_);
            --self->agent_users_;
            self->last_used_ = Clock::now();
          }};
}

Expected<void> Session::Core::open_agent() {
  if (!fixed_.is_native) {
    return {};
  }
  if (named_) {
    CLOCHE_TRY(named_->hold());
    if (!std::exchange(watches_name_, true)) {
      watch_name();
    }
  }
  const std::lock_guard lock(outside_);
  open_guest_ = guest_.native();
  return {};
}

bool Session::Core::close_agent_if_unused() {
  const std::lock_guard lock(outside_);
  if (agent_users_ == 0) {
    open_guest_ = nullptr;
  }
  return agent_users_ == 0;
}

Expected<std::shared_ptr<Agent>> Session::Core::use_agent(Purpose purpose, std::string_view lacking,
                                                          const std::function<bool()>& give_up) {
  if (!fixed_.is_native) {
    return Error{cat("the wasm tier has no ", lacking, "; use the jail, gvisor or vm tier"),
                 ENOTSUP};
  }
  std::shared_ptr<Agent> agent = ::getpid() == owner_ ? use_open_agent() : nullptr;
  // A cell that has the turn opens the agent as it starts.
  const std::function<bool()> is_open = [&] {
    return (agent = use_open_agent()) || (give_up && give_up());
  };
  const auto turn = agent ? Error{} : take_turn(&is_open, fixed_.timeout);
  if (agent) {
    return agent;
  }
  CLOCHE_TRY(turn);
  const auto ended = [this] {
    const Death death = guest_.native()->kill();
    guest_.state().run.reset();
    return Error{cat("the sandbox has ended, and has lost its ",
                     join(guest_.lost_by(guest_.roll_back({})), ", "), ": ", death.message),
                 EIO};
  };
  if (!guest_.is_awake()) {
    CLOCHE_TRY(guest_.wake());
  }
  if (purpose == Purpose::kLook && named_ && guest_.native()->agent().link().is_running()) {
    return std::shared_ptr<Agent>(guest_.native(), &guest_.native()->agent());
  }
  CLOCHE_TRY(open_agent());
  agent = use_open_agent();
  if (!agent) {
    return closed_ ? fail("the session is closed") : ended();
  }
  return agent;
}

Expected<Result> Session::Core::exec(CommandSpec command, std::string_view input,
                                     const RunOptions& call) {
  RunOptions own = call;
  own.should_interrupt = [&, before = command_interrupts_.load()] {
    return command_interrupts_ != before || closed_ ||
           (call.should_interrupt && call.should_interrupt());
  };
  const auto agent = use_agent(Purpose::kChange, "commands", own.should_interrupt);
  if (!agent) {
    return result_of_wait(agent.error(), options());
  }
  Result result = CLOCHE_TAKE(computer::run_command(**agent, std::move(command), input, own));
  if (!closed_ && (*agent)->link().is_running()) {
    const InterruptibleWaits never([] { return false; });
    CLOCHE_TRY(acknowledge_files(**agent));
  }
  return result;
}

Expected<GuestProcess> Session::Core::spawn(CommandSpec command) {
  const std::shared_ptr<Agent> agent = CLOCHE_TAKE(use_agent(Purpose::kChange, "processes"));
  // The process may last for ever, and must not count as a use that keeps the name held.
  std::unique_lock lock(outside_);
  std::shared_ptr<Agent> lasting(open_guest_, agent.get());
  const bool is_current = open_guest_ && &open_guest_->agent() == agent.get();
  lock.unlock();
  if (!is_current) {
    return Error{"the sandbox has ended", EPIPE};
  }
  const auto acknowledge = [weak = weak_from_this()]() -> Expected<void> {
    const std::shared_ptr<Core> core = weak.lock();
    if (!core || !core->is_named_ || core->closed_) {
      return {};
    }
    return core->acknowledge_files(*CLOCHE_TAKE(core->use_agent(Purpose::kChange, "processes")));
  };
  return computer::spawn_process(std::move(lasting), std::move(command), acknowledge);
}

Expected<Fd> Session::Core::connect_to_port(std::uint16_t port) {
  return CLOCHE_TAKE(use_agent(Purpose::kChange, "ports"))->connect(port);
}

Expected<void> Session::Core::wait_for_port(std::uint16_t port, std::optional<Duration> timeout) {
  const Duration patience = timeout.value_or(fixed_.timeout);
  const Clock::time_point start = Clock::now();
  for (std::chrono::milliseconds nap(2);; nap = std::min(2 * nap, std::chrono::milliseconds(20))) {
    const Expected<Fd> socket = connect_to_port(port);
    if (socket || socket.error().system_code != ECONNREFUSED) {
      return socket ? Expected<void>() : socket.error();
    }
    if (Clock::now() - start >= patience) {
      return Error{cat("nothing listens on port ", port, " of the sandbox after ",
                       describe_duration(patience)),
                   ETIMEDOUT};
    }
    if (InterruptibleWaits::should_stop()) {
      return Error{"interrupted while waiting for the port", ECANCELED};
    }
    std::this_thread::sleep_for(nap);
  }
}

Expected<std::unique_ptr<PortForward>> Session::Core::forward_port(std::uint16_t port,
                                                                   std::uint16_t host_port) {
  CLOCHE_TRY(use_agent(Purpose::kLook, "ports"));
  const auto connect = [weak = weak_from_this(), port]() -> Expected<Fd> {
    const std::shared_ptr<Core> core = weak.lock();
    return core ? core->connect_to_port(port) : fail("the session is closed");
  };
  return computer::forward_to(connect, host_port);
}

}  // namespace cloche
