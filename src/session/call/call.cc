#include "session/call/call.h"

#include <algorithm>
#include <new>
#include <thread>

#include "base/background.h"
#include "session/call/installer_advice.h"
#include "session/call/relay.h"
#include "session/call/time_limits.h"

namespace cloche {
namespace {

using std::chrono::milliseconds;

constexpr auto kPollInterval = milliseconds(20);
constexpr auto kInterruptInterval = milliseconds(5);
constexpr auto kUsualOversleep = std::chrono::microseconds(120);

double in_milliseconds(Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

Call::Call(Parts parts)
    : parts_(std::move(parts)),
      sandbox_(parts_.sandbox),
      room_(parts_.options.max_message),
      open_(parts_.inbox, parts_.options.max_message, parts_.libraries),
      stdout_(Stream::kStdout, parts_.options.max_output, parts_.call),
      stderr_(Stream::kStderr, parts_.options.max_output, parts_.call),
      started_(Clock::now()),
      cpu_at_start_(sandbox_.cpu_time()),
      deadline_(started_ + parts_.run.left.timeout),
      next_cpu_check_(parts_.run.left.cpu_time ? started_ : Clock::time_point::max()),
      next_poll_(started_ + kPollInterval) {
  if (parts_.paused != nullptr) {
    for (const Frame& frame : parts_.paused->held) {
      held_bytes_ += sizeof frame + frame.payload.size();
    }
  }
}

CallEnd Call::drive() {
  const StopCheck stop_check([this, cpu_time = parts_.run.left.cpu_time] {
    return end_.stop || Clock::now() >= deadline_ ||
           (cpu_time && sandbox_.cpu_time() - cpu_at_start_ >= *cpu_time);
  });
  try {
    drive_until_over();
  } catch (const std::bad_alloc&) {
    // A frame may have been lost, so the guest cannot go on.
    kill(Death{Status::kOutOfMemory, "the host has no memory for what the guest sent"});
  }
  open_.cancel_all();
  parts_.inbox->release_descriptor();

  const Duration wall = Clock::now() - started_;
  const Duration cpu = sandbox_.cpu_time() - cpu_at_start_;
  CallLimits& left = parts_.run.left;
  left.timeout = std::max(left.timeout - wall, Duration(1));
  if (left.cpu_time) {
    left.cpu_time = std::max(*left.cpu_time - cpu, Duration(1));
  }
  Result& result = end_.partial;
  result.usage = {.wall_ms = in_milliseconds(wall), .cpu_ms = in_milliseconds(cpu)};
  sandbox_.fill_usage(result.usage);
  advise_on_installers(parts_.options.allow_hosts, stdout_, stderr_);
  result.truncated = result.truncated || stdout_.truncated() || stderr_.truncated();
  result.stdout_data = stdout_.finish();
  result.stderr_data = stderr_.finish();
  return std::move(end_);
}

void Call::drive_until_over() {
  sandbox_.channel().flush();
  for (Spin spin; !is_over();) {
    if (step()) {
      spin = {};
    } else if (!is_over() && !spin.again()) {
      sleep();
    }
  }
}

bool Call::is_over() const {
  if (end_.death || end_.fault) {
    return true;
  }
  if (broken_) {
    return false;
  }
  if (end_.answer) {
    // A paused guest is still within its run, and a guest that has ended never settles.
    return parts_.paused != nullptr || sandbox_.settled() || (*end_.answer)["ended"].flag();
  }
  // Calls that began before the pause get their answers first, so that none is cut off.
  return parts_.run.gate && open_.unanswered().empty();
}

bool Call::takes_frames() const {
  if (parts_.run.gate || awaits_approved_call()) {
    return false;
  }
  // A guest that asks for more than its share is made to wait, by not reading what it sends.
  // Stuck tools use up its share, but must not keep code that needs no tool from running.
  return open_.count() == 0 ||
         (open_.count() + parts_.inbox->stuck().calls < parts_.options.max_calls_in_flight &&
          open_.bytes() < room_.for_open_requests());
}

bool Call::step() {
  if (ready_task_) {
    start_ready_task();
    return true;
  }
  if (broken_ && broken_->system_code == EPIPE) {
    kill();
    return true;
  }
  if (broken_) {
    kill(Death{.message = "the guest broke the protocol: " + broken_->message});
    return true;
  }
  if (parts_.inbox->take()) {
    send_answers();
  }
  check_limits();
  if (!is_over() && start_approved_call()) {
    return true;
  }
  if (is_over() || !takes_frames()) {
    return false;
  }
  if (std::optional<Frame> frame = receive()) {
    take(*std::move(frame));
    return true;
  }
  return broken_.has_value();
}

std::optional<Frame> Call::receive() {
  if (std::deque<Frame>& held = parts_.run.held; !held.empty()) {
    Frame frame = std::move(held.front());
    held.pop_front();
    return frame;
  }
  sandbox_.channel().flush();
  auto frame = sandbox_.channel().receive();
  if (!frame) {
    broken_ = frame.error();
    return std::nullopt;
  }
  return *std::move(frame);
}

Clock::time_point Call::next_check() const {
  return std::min({deadline_, next_cpu_check_, next_poll_});
}

void Call::sleep() {
  FrameLink& channel = sandbox_.channel();
  // A sleeper wakes late, so the last moments before the deadline are spent awake.
  const Clock::time_point until = std::min(next_check(), deadline_ - kUsualOversleep);
  parts_.inbox->sleep([&](int fd) {
    const bool woken =
        takes_frames() ? channel.wait(until, fd) : channel.wait_without_receiving(until, fd);
    if (channel.was_signalled() && !end_.stop) {
      next_poll_ = Clock::time_point::min();
    }
    return woken;
  });
}

void Call::start_ready_task() {
  std::function<void()> task = std::exchange(ready_task_, nullptr);
  if (!ready_task_blocks_) {
    task();
    return;
  }
  // The relay's thread may be held up by the store, and cannot ask the caller's callback itself.
  const auto poll = [this, due = next_poll_ + kPollInterval]() mutable {
    if (Clock::now() >= due && parts_.call.should_interrupt) {
      due = Clock::now() + kPollInterval;
      if (parts_.call.should_interrupt()) {
        parts_.inbox->request_interrupt();
      }
    }
  };
  const auto started = open_.count() == 1
                           ? relay(
                                 std::move(task), [this] { return next_blocking_task(); }, poll)
                           : run_in_background(std::move(task));
  if (!started) {
    open_.abandon_last(started.error());
  }
}

std::function<void()> Call::next_blocking_task() {
  for (Spin spin; !ready_task_;) {
    if (parts_.inbox->take()) {
      send_answers();
    }
    if (is_over() || broken_ || open_.count() > 0 || !approved_next_.empty() ||
        parts_.inbox->interrupt_requested() || Clock::now() >= next_check()) {
      return nullptr;
    }
    std::optional<Frame> frame = receive();
    if (frame && ((parts_.call.on_output &&
                   (frame->type == CLOCHE_FRAME_STDOUT || frame->type == CLOCHE_FRAME_STDERR)) ||
                  (parts_.on_display && frame->type == CLOCHE_FRAME_DISPLAY))) {
      parts_.run.held.push_front(*std::move(frame));
      return nullptr;
    }
    if (frame) {
      take(*std::move(frame));
    } else if (!broken_ && !spin.again()) {
      sleep();
    }
  }
  return ready_task_blocks_ ? std::exchange(ready_task_, nullptr) : nullptr;
}

void Call::check_limits() {
  // Answers that the guest does not take would otherwise pile up in the host.
  if (sandbox_.channel().backlog() > *parts_.options.memory + 2 * parts_.options.max_message) {
    kill(Death{Status::kOutOfMemory, "the answers to the guest's calls do not fit in its memory"});
    return;
  }
  const Clock::time_point now = Clock::now();
  if (end_.stop) {
    if (now >= deadline_) {
      const std::optional<Duration> patience =
          std::exchange(forced_, true) ? std::nullopt
                                       : sandbox_.force(parts_.run.id, parts_.options.grace);
      if (patience) {
        deadline_ = now + *patience;
      } else {
        kill();
      }
    } else if (now >= next_poll_) {
      next_poll_ = now + kInterruptInterval;
      sandbox_.interrupt(parts_.run.id);
    }
    return;
  }
  bool interrupted = parts_.inbox->interrupt_requested();
  if (now >= next_poll_) {
    next_poll_ = now + kPollInterval;
    if (parts_.cpu_so_far != nullptr) {
      *parts_.cpu_so_far = sandbox_.cpu_time() - cpu_at_start_;
    }
    interrupted = interrupted || (parts_.call.should_interrupt && parts_.call.should_interrupt());
  }
  if (interrupted && !end_.answer) {
    stop(Stop::kInterrupt);
  } else if (now >= deadline_) {
    stop(Stop::kTimeout);
  } else if (now >= next_cpu_check_) {
    const Duration left = *parts_.run.left.cpu_time - (sandbox_.cpu_time() - cpu_at_start_);
    static const unsigned kCores = std::max(std::thread::hardware_concurrency(), 1U);
    next_cpu_check_ = now + std::max<Duration>(left / kCores, milliseconds(1));
    if (left <= Duration::zero()) {
      stop(Stop::kCpuTime);
    }
  }
}

void Call::stop(Stop why) {
  end_.stop = why;
  // An interrupt would land in the paused run instead of in the request.
  if (parts_.paused != nullptr) {
    kill();
    return;
  }
  const Clock::time_point now = Clock::now();
  deadline_ = now + parts_.options.grace;
  next_poll_ = now + kInterruptInterval;
  next_cpu_check_ = Clock::time_point::max();
  sandbox_.interrupt(parts_.run.id);

  approved_next_.clear();
  std::vector<std::uint32_t> waiting = open_.unanswered();
  open_.cancel_all();
  if (const std::optional<Gate> gate = std::exchange(parts_.run.gate, {})) {
    waiting.push_back(gate->call_id);
    sandbox_.set_frozen(false);
  }
  for (const std::uint32_t id : waiting) {
    refuse_as_cancelled(id);
  }
}

void Call::kill(std::optional<Death> verdict) {
  end_.answer.reset();
  end_.death = sandbox_.kill();
  if (verdict) {
    end_.death = *std::move(verdict);
    return;
  }
  for (auto frame = sandbox_.channel().receive(); frame && *frame;
       frame = sandbox_.channel().receive()) {
    if (const std::uint32_t type = (*frame)->type;
        parts_.paused == nullptr && (type == CLOCHE_FRAME_STDOUT || type == CLOCHE_FRAME_STDERR)) {
      take_output(**frame);
    }
  }
}

}  // namespace cloche
