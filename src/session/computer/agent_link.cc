#include "session/computer/agent_link.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <system_error>

#include "base/contained.h"
#include "base/errno_names.h"
#include "base/errors.h"
#include "cloche/session.h"
#include "wire/answer.h"
#include "wire/value_codec.h"

namespace cloche::computer {
namespace {

/// Runs, and requests to kernels that do not come through `ask`, have lower ids.
constexpr std::uint32_t kFirstRequest = 1U << 31;
constexpr std::size_t kMostRequests = 4096;
/// Callers have smaller limits of their own. This holds against a guest that lets none of them end.
constexpr std::size_t kMostConnections = 1024;
/// Then the lock is given up, so that a guest that never pauses does not keep callers out.
constexpr int kFramesInARound = 16;
/// Callers wait at the first. Only a guest that sends without reading can bring about the second.
constexpr std::size_t kLargeBacklog = 8 << 20;
constexpr std::size_t kLargestBacklog = 64 << 20;
constexpr std::uint64_t kLargestRequest = 8 << 20;
constexpr std::size_t kMostUnread = 128 << 20;

Expected<std::string> encode_request(std::string_view operation, Value argument) {
  Value::List request{operation};
  request.push_back(std::move(argument));
  auto payload = encode_value(std::move(request), kLargestRequest);
  return payload ? std::move(payload) : Error{payload.error().message, EINVAL};
}

}  // namespace

bool AgentLink::is_of_kernel(const Frame& frame) {
  if (frame.type == CLOCHE_FRAME_RESULT) {
    return frame.id != 0 && frame.id < kFirstRequest;
  }
  return !Streams::is_stream_frame(frame) && frame.type != CLOCHE_FRAME_EXITED &&
         frame.type < CLOCHE_FRAME_FIRST_TIER_TYPE;
}

AgentLink::AgentLink(std::unique_ptr<AgentSandbox> sandbox, Wakeup wakeup,
                     std::uint64_t largest_frame, KernelListener* kernels)
    : wakeup_(std::make_shared<Wakeup>(std::move(wakeup))),
      largest_frame_(largest_frame),
      kernels_(kernels),
      sandbox_(std::move(sandbox)),
      streams_(sandbox_->channel()) {}

Expected<void> AgentLink::start(std::vector<Listener*> listeners, Value::Map argument,
                                const OnSuccess& on_success) {
  listeners_ = std::move(listeners);
  argument.emplace_back("guard_memory", sandbox_->memory_to_guard());
  try {
    reader_ = std::thread([this] { serve(); });
  } catch (const std::system_error& error) {
    return system_error(error.code().value(), "cannot start a thread");
  }
  argument.emplace_back("max_answer", largest_frame_);
  CLOCHE_TRY(ask("take_over", std::move(argument), [this, on_success](const Value& found) {
    taken_over_ = true;
    version_ = found["version"].integer(1);
    explained_kills_ = found["memory_kills"].integer();
    on_success(found);
  }));
  return {};
}

void AgentLink::close() {
  closing_ = true;
  wakeup_->signal();
  const std::lock_guard lock(joining_);
  if (reader_.joinable()) {
    reader_.join();
  }
}

void AgentLink::give_up(std::string why) {
  if (const Lock held(mutex_); !closing_.exchange(true)) {
    death_ = Death{.message = std::move(why)};
  }
  close();
}

std::unique_ptr<AgentSandbox> AgentLink::release() {
  releasing_ = true;
  close();
  return std::move(released_);
}

std::optional<Death> AgentLink::death() {
  const Lock lock(mutex_);
  return death_;
}

Error AgentLink::ending() const {
  return {cat("the sandbox has ended", death_ ? ": " + death_->message : ""), EPIPE};
}

Expected<AgentLink::Lock> AgentLink::lock() {
  Lock lock(mutex_);
  if (!sandbox_) {
    return ending();
  }
  return lock;
}

Expected<void> AgentLink::wait(Lock& lock) {
  changed_.wait_for(lock, std::chrono::milliseconds(50));
  return sandbox_ ? Expected<void>() : ending();
}

void AgentLink::send(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  sandbox_->channel().queue(type, id, payload);
  flush();
}

void AgentLink::send_to_kernels(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  if (const auto held = lock()) {
    sandbox_->send(type, id, payload);
    flush();
  }
}

void AgentLink::flush() {
  Channel& channel = sandbox_->channel();
  // If there was a backlog, the reader is waiting to write it already.
  if (backlog_ == 0 && !channel.flush()) {
    wakeup_->signal();
  }
  backlog_ = channel.backlog();
}

Duration AgentLink::cpu_time() {
  const Lock held(mutex_);
  return sandbox_ ? sandbox_->cpu_time() : last_cpu_;
}

void AgentLink::fill_usage(Usage& usage) {
  const Lock held(mutex_);
  if (sandbox_) {
    sandbox_->fill_usage(usage);
  } else {
    usage.peak_memory_bytes = last_usage_.peak_memory_bytes;
  }
}

bool AgentLink::take_memory_kill() {
  const auto inside = has_second_version()
                          ? ask("memory_kills", Value::Map{}, {}, std::chrono::seconds(10))
                          : Value();
  const Lock held(mutex_);
  const std::uint64_t kills =
      (inside ? inside->integer() : 0) + (sandbox_ ? sandbox_->memory_kills() : 0);
  const bool is_unexplained = kills > explained_kills_;
  explained_kills_ += is_unexplained ? 1 : 0;
  return is_unexplained;
}

Expected<void> AgentLink::tell(std::string_view operation, Value argument) {
  send(CLOCHE_FRAME_REQUEST, 0, CLOCHE_TAKE(encode_request(operation, std::move(argument))));
  return {};
}

bool AgentLink::is_behind() const { return sandbox_->channel().backlog() > kLargeBacklog; }

Expected<Value> AgentLink::ask(std::string_view operation, Value argument, OnSuccess on_success,
                               Duration patience) {
  const std::string payload = CLOCHE_TAKE(encode_request(operation, std::move(argument)));
  const Clock::time_point deadline = Clock::now() + patience;
  const auto silence = [] { return Error{"the sandbox does not answer", ETIMEDOUT}; };
  Lock held = CLOCHE_TAKE(lock());
  while (is_behind() || requests_.size() >= kMostRequests) {
    if (Clock::now() >= deadline) {
      return silence();
    }
    CLOCHE_TRY(wait(held));
  }
  const auto request = std::make_shared<Request>();
  request->on_success = std::move(on_success);
  last_request_ = (last_request_ + 1) | kFirstRequest;
  requests_[last_request_] = request;
  send(CLOCHE_FRAME_REQUEST, last_request_, payload);
  const auto is_answered = [&] { return request->answer.has_value(); };
  while (!request->answered.wait_for(held, std::chrono::milliseconds(20), is_answered)) {
    if (Clock::now() >= deadline) {
      return silence();
    }
    held.unlock();
    // What the guest starts for a request that has `on_success` must not be left with no owner.
    if (!request->on_success && InterruptibleWaits::should_stop()) {
      return Error{"interrupted while waiting for the sandbox", ECANCELED};
    }
    held.lock();
  }
  return *std::move(request->answer);
}

Expected<AgentLink::Connection> AgentLink::connect(std::string_view operation,
                                                   Value::Map argument) {
  if (connections() >= kMostConnections) {
    return Error{"the sandbox has too many connections that it does not read", EAGAIN};
  }
  std::pair<Fd, Fd> ends = CLOCHE_TAKE(socket_pair());
  const std::uint32_t id = kFirstConnection + connections_made_++ % kFirstConnection;
  argument.emplace_back("stream", id);
  const auto ours = std::make_shared<Fd>(std::move(ends.first));
  Value answer = CLOCHE_TAKE(ask(operation, std::move(argument), [this, id, ours](const Value&) {
    streams_->add_socket(id, std::move(*ours));
  }));
  return Connection{std::move(ends.second), std::move(answer)};
}

std::size_t AgentLink::connections() {
  const Lock lock(mutex_);
  return streams_ ? streams_->size() : 0;
}

Expected<void> AgentLink::use_sandbox(
    const std::function<Expected<void>(AgentSandbox&, const Unread&)>& use) {
  const Lock held = CLOCHE_TAKE(lock());
  // The reader must not go on waiting for a descriptor that may be replaced.
  wakeup_->signal();
  std::size_t bytes = 0;
  // Taken now, a frame could cause an answer, and a guest that is being saved must get none.
  const Unread keep = [&](Frame frame) -> Expected<void> {
    if ((bytes += sizeof frame + frame.payload.size()) > kMostUnread) {
      return fail("the guest went on sending while it was held");
    }
    unread_.push_back(std::move(frame));
    return {};
  };
  Expected<void> used = use(*sandbox_, keep);
  streams_->move_to(sandbox_->channel());
  return used;
}

void AgentLink::serve() {
  Lock held(mutex_);
  // A frame that could not be taken leaves a gap in some stream, so the guest has to end.
  const Expected<void> heard = contained([&] { return listen(held); });
  end(heard ? Error{} : heard.error());
}

Expected<void> AgentLink::listen(Lock& held) {
  for (bool more = true; !closing_;) {
    Poller poller;
    poller.watch(wakeup_->fd(), POLLIN);
    watch_channel(poller, sandbox_->channel(), kernels_ == nullptr || !kernels_->is_full());
    backlog_ = sandbox_->channel().backlog();
    streams_->watch(poller);
    poller.watch(take_reports_ ? sandbox_->proxy_reports() : -1, POLLIN);
    changed_.notify_all();
    held.unlock();
    poller.wait(more ? std::optional(std::chrono::milliseconds(0)) : std::nullopt);
    held.lock();

    if (poller.ready(wakeup_->fd())) {
      wakeup_->clear();
      for (Listener* listener : listeners_) {
        listener->tend();
      }
    }
    streams_->pump(poller);
    // Before the frames, so that a cell's requests are told of before its end.
    read_reports();
    more = CLOCHE_TAKE(hear());
  }
  return {};
}

void AgentLink::read_reports() {
  const int reports = take_reports_ ? sandbox_->proxy_reports() : -1;
  if (int waiting = 0; reports >= 0 && ::ioctl(reports, FIONREAD, &waiting) == 0 && waiting > 0) {
    // All that is there, which is whole lines.
    std::string lines(waiting, '\0');
    lines.resize(std::max<ssize_t>(::read(reports, lines.data(), lines.size()), 0));
    take_reports_(lines);
  }
}

Expected<bool> AgentLink::hear() {
  for (Frame& frame : std::exchange(unread_, {})) {
    CLOCHE_TRY(take(frame));
  }
  Channel& channel = sandbox_->channel();
  if (channel.backlog() > kLargestBacklog) {
    return fail("it sends without reading");
  }
  channel.set_max_payload(largest_frame_);
  for (int count = 0; count < kFramesInARound; ++count) {
    if (kernels_ != nullptr && kernels_->is_full()) {
      return false;
    }
    std::optional<Frame> frame = CLOCHE_TAKE(channel.receive());
    if (!frame) {
      return false;
    }
    CLOCHE_TRY(take(*frame));
  }
  return true;
}

Expected<void> AgentLink::take(Frame& frame) {
  if (frame.type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
    return sandbox_->take_tier_frame(frame);
  }
  if (kernels_ != nullptr && is_of_kernel(frame)) {
    kernels_->take(std::move(frame));
    return {};
  }
  if (frame.type == CLOCHE_FRAME_RESULT) {
    return take_answer(frame);
  }
  if (!taken_over_) {
    return {};
  }
  if (Streams::is_stream_frame(frame) && frame.id >= kFirstConnection) {
    return streams_->take(frame);
  }
  for (Listener* listener : listeners_) {
    if (CLOCHE_TAKE(listener->take(frame))) {
      return {};
    }
  }
  return fail("it sent a frame of type ", frame.type, " out of turn");
}

Expected<void> AgentLink::take_answer(const Frame& frame) {
  const auto found = requests_.find(frame.id);
  if (found == requests_.end()) {
    return {};
  }
  Request& request = *found->second;
  auto decoded = contained([&] { return decode_value(frame.payload, largest_frame_); });
  // The guest has done no wrong, and nothing else depends on an answer that is only returned.
  if (!decoded && decoded.error().system_code == ENOMEM && !request.on_success) {
    request.answer = decoded.error();
    request.answered.notify_one();
    requests_.erase(found);
    return {};
  }
  auto answer = GuestAnswer::unpack(CLOCHE_TAKE(decoded));
  if (!answer) {
    return fail("it sent a malformed answer");
  }
  Value& content = answer->content;
  if (answer->ok) {
    if (request.on_success) {
      request.on_success(content);
    }
    request.answer = std::move(content);
  } else {
    // EPIPE is kept for the end of the whole sandbox.
    const int code = errno_named(content["name"].text());
    request.answer = Error{printable(content["message"].text().substr(0, 4096)),
                           code == 0 || code == EPIPE ? EIO : code};
  }
  request.answered.notify_one();
  requests_.erase(found);
  return {};
}

void AgentLink::end(const Error& cause) {
  streams_.reset();
  if (releasing_ && cause.message.empty()) {
    released_ = std::move(sandbox_);
  } else {
    const Death death = sandbox_->kill();
    last_cpu_ = sandbox_->cpu_time();
    sandbox_->fill_usage(last_usage_);
    if (!closing_.exchange(true)) {
      const std::string_view who =
          cause.system_code == ENOMEM ? "the host is " : "the guest broke the protocol: ";
      death_ = cause.system_code == EPIPE ? death : Death{.message = cat(who, cause.message)};
    }
  }
  sandbox_.reset();
  for (const auto& [id, request] : std::exchange(requests_, {})) {
    request->answer = ending();
    request->answered.notify_one();
  }
  for (Listener* listener : listeners_) {
    listener->end(ending());
  }
  if (kernels_ != nullptr) {
    kernels_->end(ending());
  }
  changed_.notify_all();
}

}  // namespace cloche::computer
