// What a call does with each of the guest's frames.
#include <malloc.h>

#include <algorithm>
#include <thread>

#include "base/errors.h"
#include "session/call/call.h"
#include "session/call/file_changes.h"
#include "wire/footprint.h"
#include "wire/value_codec.h"

namespace cloche {
namespace {

constexpr std::size_t kMostEffects = 1000;
constexpr std::size_t kMostDisplays = 1000;
constexpr std::size_t kLongestEffect = 500;
constexpr std::uint64_t kLeastTrimmed = 2 << 20;
constexpr auto kPatienceWithStuckTools = std::chrono::milliseconds(100);

Failure too_large(std::uint64_t footprint, std::uint64_t room) {
  return {.message = "the call is too large: " + CallRoom::describe_excess(footprint, room),
          .hint = "Pass the data in parts, or as one text or bytes."};
}

}  // namespace

void Call::take(Frame frame) {
  const std::size_t size = frame.payload.size();
  if (const auto taken = dispatch(std::move(frame)); !taken) {
    broken_ = taken.error();
  }
  // The allocator keeps a freed block of up to 32 MiB, which would add to the value's footprint.
  if (size > std::max(parts_.options.max_message / 4, kLeastTrimmed)) {
    ::malloc_trim(0);
  }
}

Expected<void> Call::dispatch(Frame frame) {
  if (frame.type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
    return sandbox_.take_tier_frame(frame);
  }
  if (frame.type == CLOCHE_FRAME_RESULT && frame.id == parts_.run.id && !end_.answer) {
    end_.answer = CLOCHE_TAKE(room_.decode_result(std::move(frame.payload), room()));
    open_.cancel_all();
    return {};
  }
  if (frame.type == CLOCHE_FRAME_CALL) {
    return take_call(std::move(frame));
  }
  if (parts_.paused != nullptr) {
    return hold(std::move(frame));
  }
  if (frame.type == CLOCHE_FRAME_VARIABLES && parts_.on_variables) {
    return parts_.on_variables(frame.payload);
  }
  switch (frame.type) {
    case CLOCHE_FRAME_STDOUT:
    case CLOCHE_FRAME_STDERR:
      take_output(frame);
      return {};
    case CLOCHE_FRAME_DISPLAY:
      return take_display(frame);
    case CLOCHE_FRAME_CHANGED:
      return note_file_change(frame.payload, end_.partial.files);
    case CLOCHE_FRAME_CANCEL:
      open_.cancel(frame.id);
      return {};
    default:
      return fail("it sent a frame of type ", frame.type, " out of turn");
  }
}

void Call::take_output(const Frame& frame) {
  const Stream stream = frame.type == CLOCHE_FRAME_STDOUT ? Stream::kStdout : Stream::kStderr;
  if (parts_.watched != nullptr && !parts_.call.collect_output) {
    parts_.watched->wrote(stream, frame.payload);
  }
  (stream == Stream::kStdout ? stdout_ : stderr_).add(frame.payload);
}

std::uint64_t Call::room() const {
  return room_.beside(display_footprint_ + open_.bytes() + parts_.inbox->stuck().bytes);
}

bool Call::is_full_of_stuck_tools() const {
  const Clock::time_point until = std::min(started_ + kPatienceWithStuckTools, deadline_);
  while (parts_.inbox->stuck().calls >= parts_.options.max_calls_in_flight) {
    if (Clock::now() >= until) {
      return true;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return false;
}

Expected<void> Call::take_call(Frame frame) {
  const std::uint64_t footprint = footprint_of(frame.payload);
  if (const std::uint64_t left = room(); footprint > left) {
    if (parts_.paused != nullptr) {
      return hold(std::move(frame));
    }
    refuse(frame.id, too_large(footprint, left));
    return {};
  }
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
    refuse_as_cancelled(frame.id);
    return {};
  }
  Action action = parts_.broker.plan(service, std::move(parts->back()), parts_.call);
  if (action.approval && footprint > room_.for_approval()) {
    refuse(frame.id, too_large(footprint, room_.for_approval()));
  } else if (action.approval) {
    pause_for(frame.id, *std::move(action.approval));
  } else if (OpenCalls::is_blocking_tool(action) && is_full_of_stuck_tools()) {
    refuse(frame.id, {.message = cat("no tool can start: ", parts_.options.max_calls_in_flight,
                                     " from earlier calls are still running (max_calls_in_flight)"),
                      .hint = "They were cancelled, and have not returned. Try again later."});
  } else {
    perform(frame.id, std::move(action), footprint);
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
  const std::uint64_t footprint = footprint_of(frame.payload);
  if (footprint > std::min(room(), room_.for_displays() - display_footprint_)) {
    end_.partial.truncated = true;
    return {};
  }
  display_footprint_ += footprint;
  Value bundle = CLOCHE_TAKE(decode_value(frame.payload, parts_.options.max_message));
  if (bundle.get<Value::Map>() == nullptr) {
    return fail("it sent a display that is not a map");
  }
  if (parts_.on_display) {
    parts_.on_display(bundle, frame.id == 1);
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

void Call::refuse(std::uint32_t id, const Failure& failure) {
  sandbox_.send(CLOCHE_FRAME_REPLY, id, encode_failure(failure));
  sandbox_.channel().flush();
}

void Call::refuse_as_cancelled(std::uint32_t id) {
  refuse(id, {.name = "Cancelled", .message = "the call was interrupted"});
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
      if (action.appends) {
        parts_.run.appends.push_back(id);
      }
      record(repeats ? nullptr : &*action.effect);
    }
    if (end_.fault) {
      return;
    }
    if (!repeats && effects.size() < kMostEffects) {
      effects.push_back(*action.effect);
    }
  }
  const std::optional<Effect>& tried = action.effect ? action.effect : action.refused;
  const bool is_watched =
      parts_.watched != nullptr && parts_.watched->is_watched() && tried && tried->kind != "write";
  if (is_watched) {
    parts_.watched->start_request(id, *tried, action.arguments.get());
  }
  ready_task_blocks_ = action.blocking;
  ready_task_ = open_.open(id, std::move(action), bytes, is_watched);
}

void Call::send_answers() {
  bool had_effect = false;
  for (const OpenCalls::Answer& answer : open_.collect()) {
    sandbox_.send(CLOCHE_FRAME_REPLY, answer.id, answer.payload);
    had_effect = had_effect || answer.had_effect;
    if (answer.seen) {
      parts_.watched->end_request(answer.id, *answer.seen);
    }
    for (const Value& display : answer.displays) {
      // By the way of a guest's own, so that the same bounds hold.
      auto payload = encode_value(display, parts_.options.max_message);
      if (!payload || !take_display({CLOCHE_FRAME_DISPLAY, 0, *std::move(payload)})) {
        end_.partial.truncated = true;
      }
    }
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

}  // namespace cloche
