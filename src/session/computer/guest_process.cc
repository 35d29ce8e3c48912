#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "base/background.h"
#include "base/contained.h"
#include "base/errors.h"
#include "base/poller.h"
#include "cloche/session.h"
#include "session/call/outcome.h"
#include "session/computer/command_output.h"
#include "session/computer/command_run.h"
#include "session/computer/losses.h"

namespace cloche {

/// A thread of its own takes the output, so that the process never waits for a reader.
class GuestProcess::State {
 public:
  State(std::shared_ptr<computer::Agent> own_agent, std::uint32_t own_pid,
        std::function<Expected<void>()> on_end)
      : agent(std::move(own_agent)), pid(own_pid), acknowledge(std::move(on_end)) {}

  void listen(Feed<CommandEvent>& feed) {
    for (bool more = true; more;) {
      Poller poller;
      poller.watch(feed.fd(), POLLIN);
      poller.wait();
      const auto events = feed.take();
      const std::lock_guard lock(mutex);
      for (const CommandEvent& event : events ? *events : std::vector<CommandEvent>()) {
        streams.take(event);
      }
      more = events && !streams.has_ended();
      changed.notify_all();
    }
  }

  void end() {
    std::unique_lock lock(mutex);
    Result ended = streams.result();
    const bool has_exited = streams.has_ended();
    lock.unlock();
    if (!has_exited && !blame_sandbox(*agent, ended)) {
      blame_death({.message = "the session was closed or put to sleep while the process ran"},
                  agent->options(), ended);
    } else if (!was_killed) {
      blame_memory_if_due(agent->link(), agent->options(), ended);
    }
    lock.lock();
    result = std::move(ended);
    changed.notify_all();
  }

  /// False if `timeout` has passed first.
  Expected<bool> wait(std::unique_lock<std::mutex>& lock, std::optional<Duration> timeout,
                      const std::function<bool()>& is_ready) {
    const Clock::time_point start = Clock::now();
    for (constexpr Duration kSlice = std::chrono::milliseconds(20); !is_ready();) {
      const Duration left = timeout ? *timeout - (Clock::now() - start) : kSlice;
      if (left <= Duration::zero()) {
        return false;
      }
      if (!changed.wait_for(lock, std::min(left, kSlice), is_ready)) {
        lock.unlock();
        if (InterruptibleWaits::should_stop()) {
          return Error{"interrupted while waiting for the process", ECANCELED};
        }
        lock.lock();
      }
    }
    return true;
  }

  const std::shared_ptr<computer::Agent> agent;
  const std::uint32_t pid;
  const std::function<Expected<void>()> acknowledge;
  std::atomic<bool> was_killed = false;

  /// It guards the rest.
  std::mutex mutex;
  std::condition_variable changed;
  const RunOptions keeping = {};
  Output both{Stream::kStdout, agent->options().max_output, keeping};
  std::string unread;
  const RunOptions passing_on{.on_output = [this](Stream /*either*/, std::string_view text) {
    both.add(text);
    unread += text;
    // Cutting only when it is twice too long keeps the cost linear.
    if (const std::uint64_t most = agent->options().max_output; unread.size() / 2 > most) {
      unread.erase(0, unread.size() - most);
    }
  }};
  computer::CommandOutput streams{agent->options(), passing_on};
  std::optional<Result> result;
};

Expected<GuestProcess> computer::spawn_process(std::shared_ptr<Agent> agent, CommandSpec spec,
                                               std::function<Expected<void>()> acknowledge) {
  Computer::Started started = CLOCHE_TAKE(agent->spawn(std::move(spec)));
  const auto state =
      std::make_shared<GuestProcess::State>(std::move(agent), started.pid, std::move(acknowledge));
  const auto listening =
      run_in_background([state, feed = std::shared_ptr(std::move(started.events))] {
        (void)contained([&] { state->listen(*feed); });
        state->end();
      });
  if (!listening) {
    state->agent->commands().end_with_family(state->pid, SIGKILL);
    return listening.error();
  }
  return GuestProcess(state);
}

std::uint32_t GuestProcess::pid() const { return state_->pid; }

bool GuestProcess::is_running() const {
  const std::lock_guard lock(state_->mutex);
  return !state_->result;
}

Expected<void> GuestProcess::write(std::string_view data) const {
  return state_->agent->commands().send_input(state_->pid, data, InterruptibleWaits::should_stop);
}

Expected<void> GuestProcess::close_input() const {
  const Expected<void> closed = state_->agent->commands().close_input(state_->pid);
  return closed || closed.error().system_code == ESRCH ? Expected<void>() : closed;
}

Expected<void> GuestProcess::resize(TerminalSize size) const {
  return state_->agent->commands().resize(state_->pid, size);
}

std::string GuestProcess::output() const {
  const std::lock_guard lock(state_->mutex);
  return state_->both.so_far();
}

Expected<std::string> GuestProcess::read(std::optional<Duration> timeout) const {
  std::unique_lock lock(state_->mutex);
  CLOCHE_TRY(
      state_->wait(lock, timeout, [&] { return state_->result || !state_->unread.empty(); }));
  std::string text = std::exchange(state_->unread, {});
  return text.erase(
      0, text.size() - std::min<std::uint64_t>(text.size(), state_->agent->options().max_output));
}

Expected<Result> GuestProcess::wait(std::optional<Duration> timeout) const {
  std::unique_lock lock(state_->mutex);
  if (!CLOCHE_TAKE(state_->wait(lock, timeout, [&] { return state_->result.has_value(); }))) {
    Result so_far = state_->streams.result();
    blame_stop(Stop::kTimeout, {}, so_far);
    so_far.error = {"TimeoutError", "the process is still running", "", "Wait again, or kill it."};
    return so_far;
  }
  Result result = *state_->result;
  lock.unlock();
  if (state_->agent->link().is_running()) {
    CLOCHE_TRY(state_->acknowledge());
  }
  return result;
}

Expected<void> GuestProcess::kill(int signal) const {
  if (!is_running()) {
    return {};  // Its pid may be another's by now.
  }
  computer::Commands& commands = state_->agent->commands();
  if (signal == SIGKILL) {
    state_->was_killed = true;
    commands.end_with_family(state_->pid, signal);
    return {};
  }
  const Expected<void> sent = commands.signal(state_->pid, signal);
  return sent || sent.error().system_code == ESRCH ? Expected<void>() : sent;
}

}  // namespace cloche
