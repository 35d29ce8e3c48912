#include "session/call.h"

#include <algorithm>
#include <thread>

#include "base/crypto.h"
#include "base/errors.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

using std::chrono::milliseconds;

constexpr auto kPollInterval = milliseconds(20);
constexpr auto kInterruptInterval = milliseconds(5);
constexpr std::size_t kMostEffects = 1000;
constexpr std::size_t kMostDisplays = 1000;
constexpr std::size_t kLongestEffect = 500;

const Failure& cancelled() {
  static const Failure kFailure{.name = "Cancelled", .message = "the call was interrupted"};
  return kFailure;
}

double in_milliseconds(Duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

}  // namespace

Call::Call(Parts parts)
    : parts_(std::move(parts)),
      sandbox_(parts_.sandbox),
      open_(parts_.attention, parts_.options.max_message),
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
  sandbox_.channel().flush();
  for (Spin spin; !is_over();) {
    if (step()) {
      spin = {};
    } else if (!is_over() && !spin.again()) {
      sleep();
    }
  }
  open_.cancel_all();
  parts_.attention->release_descriptor();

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
  result.truncated = result.truncated || stdout_.truncated() || stderr_.truncated();
  result.stdout_data = stdout_.finish();
  result.stderr_data = stderr_.finish();
  return std::move(end_);
}

bool Call::is_over() const {
  if (end_.death || end_.fault) {
    return true;
  }
  if (end_.answer) {
    // A paused guest is still within its run, and a guest that has ended never settles.
    return parts_.paused != nullptr || sandbox_.settled() || (*end_.answer)["ended"].flag();
  }
  // Calls that began before the pause get their answers first, so that none is cut off.
  return parts_.run.gate && open_.unanswered().empty();
}

bool Call::takes_frames() const {
  if (parts_.run.gate || (approved_ && open_.is_waiting_for(*approved_))) {
    return false;
  }
  // A guest that asks for more than its share is made to wait, by not reading what it sends.
  return open_.count() < parts_.options.max_calls_in_flight &&
         open_.bytes() < parts_.options.max_message;
}

bool Call::step() {
  if (parts_.attention->take()) {
    send_answers();
  }
  check_limits();
  if (is_over() || !takes_frames()) {
    return false;
  }
  Expected<void> taken;
  if (std::deque<Frame>& held = parts_.run.held; !held.empty()) {
    Frame frame = std::move(held.front());
    held.pop_front();
    taken = take(std::move(frame));
  } else if (auto frame = sandbox_.channel().receive(); !frame) {
    taken = frame.error();
  } else if (*frame) {
    taken = take(**std::move(frame));
  } else {
    sandbox_.channel().flush();
    return false;
  }
  if (!taken && taken.error().system_code == EPIPE) {
    kill();
  } else if (!taken) {
    kill(Death{.message = "the guest broke the protocol: " + taken.error().message});
  }
  return true;
}

void Call::sleep() {
  const Clock::time_point until = std::min({deadline_, next_cpu_check_, next_poll_});
  Channel& channel = sandbox_.channel();
  parts_.attention->sleep([&](int fd) {
    return takes_frames() ? channel.wait(until, fd) : channel.wait_without_receiving(until, fd);
  });
  // A signal may have ended the sleep.
  if (!end_.stop) {
    next_poll_ = Clock::time_point::min();
  }
}

Expected<void> Call::take(Frame frame) {
  if (frame.type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
    return sandbox_.take_tier_frame(frame);
  }
  if (frame.type == CLOCHE_FRAME_RESULT && frame.id == parts_.run.id && !end_.answer) {
    end_.answer = CLOCHE_TAKE(decode_value(frame.payload, parts_.options.max_message));
    open_.cancel_all();
    return {};
  }
  if (frame.type == CLOCHE_FRAME_CALL) {
    return take_call(std::move(frame));
  }
  if (parts_.paused != nullptr) {
    return hold(std::move(frame));
  }
  switch (frame.type) {
    case CLOCHE_FRAME_STDOUT:
      stdout_.add(frame.payload);
      return {};
    case CLOCHE_FRAME_STDERR:
      stderr_.add(frame.payload);
      return {};
    case CLOCHE_FRAME_DISPLAY:
      return take_display(frame);
    case CLOCHE_FRAME_CANCEL:
      open_.cancel(frame.id);
      return {};
    default:
      return fail("it sent a frame of type ", frame.type, " out of turn");
  }
}

Expected<void> Call::take_call(Frame frame) {
  Value request = CLOCHE_TAKE(decode_value(frame.payload, parts_.options.max_message));
  auto* parts = request.get<Value::List>();
  if (parts == nullptr || parts->size() != 2 || open_.is_waiting_for(frame.id)) {
    return fail("it sent a malformed call");
  }
  const std::string_view service = parts->front().text();
  // A request for a file may need the mounts. Anything else comes from the paused run.
  if (parts_.paused != nullptr && service != "mount") {
    return hold(std::move(frame));
  }
  if (parts_.recorder != nullptr) {
    parts_.recorder->reach_call();
  }
  if (end_.stop || end_.answer) {
    refuse(frame.id, cancelled());
    return {};
  }
  Action action = parts_.broker.plan(service, std::move(parts->back()), parts_.call);
  if (action.approval) {
    pause_for(frame.id, *std::move(action.approval));
  } else {
    perform(frame.id, std::move(action), frame.payload.size());
  }
  return {};
}

Expected<void> Call::take_display(const Frame& frame) {
  display_bytes_ += frame.payload.size();
  std::vector<Value>& displays = end_.partial.displays;
  if (display_bytes_ > parts_.options.max_message || displays.size() == kMostDisplays) {
    end_.partial.truncated = true;
    return {};
  }
  Value bundle = CLOCHE_TAKE(decode_value(frame.payload, parts_.options.max_message));
  if (bundle.get<Value::Map>() == nullptr) {
    return fail("it sent a display that is not a map");
  }
  displays.push_back(std::move(bundle));
  return {};
}

Expected<void> Call::hold(Frame frame) {
  held_bytes_ += sizeof frame + frame.payload.size();
  if (held_bytes_ > parts_.options.max_message) {
    return fail("it sent more than ", describe_size(parts_.options.max_message), " while paused");
  }
  parts_.paused->held.push_back(std::move(frame));
  return {};
}

void Call::pause_for(std::uint32_t id, Pending pending) {
  if (parts_.recorder != nullptr && !parts_.recorder->can_pause()) {
    refuse(id,
           {.message = "the session cannot pause here: this call's journal is too long to store",
            .hint = "Make the call that needs approval in a cell of its own."});
    return;
  }
  parts_.run.gate = Gate{id, std::move(pending), random_hex(16)};
  sandbox_.set_frozen(true);
}

void Call::refuse(std::uint32_t id, const Failure& failure) {
  sandbox_.send(CLOCHE_FRAME_REPLY, id, encode_failure(failure));
  sandbox_.channel().flush();
}

void Call::perform_approved(std::uint32_t id, Action action) {
  approved_ = id;
  perform(id, std::move(action), 0);
}

void Call::perform(std::uint32_t id, Action action, std::size_t bytes) {
  if (action.effect) {
    action.effect->target = to_valid_utf8(action.effect->target.substr(0, kLongestEffect));
    std::vector<Effect>& effects = end_.partial.effects;
    // A file is written in many pieces, which are one effect.
    const bool repeats = !effects.empty() && action.effect->kind == "write" &&
                         effects.back().kind == "write" &&
                         effects.back().target == action.effect->target;
    if (parts_.recorder != nullptr) {
      parts_.run.unanswered = open_.unanswered();
      parts_.run.unanswered.push_back(id);
      record(repeats ? nullptr : &*action.effect);
    }
    if (end_.fault) {
      return;
    }
    if (!repeats && effects.size() < kMostEffects) {
      effects.push_back(*action.effect);
    }
  }
  open_.start(id, std::move(action), bytes);
}

void Call::send_answers() {
  bool had_effect = false;
  for (const OpenCalls::Answer& answer : open_.collect()) {
    sandbox_.send(CLOCHE_FRAME_REPLY, answer.id, answer.payload);
    had_effect = had_effect || answer.had_effect;
  }
  sandbox_.channel().flush();
  if (had_effect && parts_.recorder != nullptr) {
    parts_.run.unanswered = open_.unanswered();
    record(nullptr);
  }
}

void Call::record(const Effect* effect) {
  if (const auto recorded = parts_.recorder->record(effect); !recorded) {
    sandbox_.kill();
    end_.fault = recorded.error();
  }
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
      kill();
    } else if (now >= next_poll_) {
      next_poll_ = now + kInterruptInterval;
      sandbox_.interrupt(parts_.run.id);
    }
    return;
  }
  bool interrupted = parts_.attention->interrupt_requested();
  if (now >= next_poll_) {
    next_poll_ = now + kPollInterval;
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

  std::vector<std::uint32_t> waiting = open_.unanswered();
  open_.cancel_all();
  if (const std::optional<Gate> gate = std::exchange(parts_.run.gate, {})) {
    waiting.push_back(gate->call_id);
    sandbox_.set_frozen(false);
  }
  for (const std::uint32_t id : waiting) {
    refuse(id, cancelled());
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
      (type == CLOCHE_FRAME_STDOUT ? stdout_ : stderr_).add((*frame)->payload);
    }
  }
}

}  // namespace cloche
