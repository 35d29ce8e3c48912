#include "relay.h"

#include <sys/socket.h>

#include "base/errno_names.h"
#include "base/errors.h"
#include "wire/streams.h"
#include "wire/value_codec.h"

namespace cloche::agent {
namespace {

constexpr std::size_t kLargestBacklog = 1 << 20;
constexpr std::uint64_t kAnySize = UINT32_MAX;

}  // namespace

Relay::Relay(Channel host, Fd agent, Wakeup changed, bool held)
    : host_(std::move(host)),
      agent_(std::move(agent), kAnySize),
      changed_(std::move(changed)),
      hold_is_wanted_(held),
      held_(held),
      buffer_(kLargestTransfer + FUSE_MIN_READ_BUFFER, '\0'),
      thread_([this] {
        (void)run();
        // Whoever waits for a mount gets an error, and the main thread sees the channel end.
        change([](auto& mounts) { mounts.clear(); });
        ::shutdown(agent_.fd(), SHUT_RDWR);
        const Clock::time_point give_up = Clock::now() + std::chrono::seconds(5);
        while (!host_.flush() && Clock::now() < give_up) {
          host_.wait_without_receiving(give_up, -1);
        }
      }) {}

void Relay::change(const std::function<void(std::map<std::string, Served>&)>& edit) {
  const std::lock_guard lock(mutex_);
  edit(mounts_);
  changed_.signal();
}

void Relay::set_mounting(bool mounting) {
  const std::lock_guard lock(mutex_);
  mounting_ = mounting;
}

Expected<void> Relay::run() {
  CLOCHE_TRY(hear_host());
  for (;;) {
    Poller poller;
    watch_channel(poller, host_);
    const bool hears_agent = host_.backlog() < kLargestBacklog;
    watch_channel(poller, agent_, hears_agent);
    poller.watch(changed_.fd(), POLLIN);
    bool has_work = is_behind_ && hears_agent;
    std::unique_lock lock(mutex_);
    for (const auto& [path, mount] : mounts_) {
      poller.watch(mount.device.get(), POLLIN);
      has_work = has_work || (!held_ && !mount.postponed.empty());
    }
    lock.unlock();
    poller.wait(has_work ? std::optional(std::chrono::milliseconds(0)) : std::nullopt);

    if (poller.ready(changed_.fd())) {
      changed_.clear();
    }
    if (poller.ready(host_.fd())) {
      CLOCHE_TRY(hear_host());
    }
    if (is_behind_ || poller.ready(agent_.fd())) {
      CLOCHE_TRY(hear_agent());
    }
    lock.lock();
    for (auto& [path, mount] : mounts_) {
      serve(mount, poller);
    }
  }
}

Expected<void> Relay::hear_host() {
  while (std::optional<Frame> frame = CLOCHE_TAKE(host_.receive())) {
    if (frame->type == CLOCHE_FRAME_MOUNT) {
      answer_ = std::move(frame);
      continue;
    }
    if (frame->type == CLOCHE_FRAME_HOLD) {
      hold_is_wanted_ = frame->id != 0;
      held_ = held_ && hold_is_wanted_;
    }
    agent_.queue(frame->type, frame->id, frame->payload);
  }
  return {};
}

Expected<void> Relay::hear_agent() {
  is_behind_ = true;
  while (is_behind_ && host_.backlog() < kLargestBacklog) {
    const std::optional<Frame> frame = CLOCHE_TAKE(agent_.receive());
    if ((is_behind_ = frame.has_value())) {
      held_ = frame->type == CLOCHE_FRAME_HOLD ? hold_is_wanted_ : held_;
      host_.queue(frame->type, frame->id, frame->payload);
    }
  }
  return {};
}

void Relay::serve(Served& mount, const Poller& poller) {
  const auto respond = [&](std::string_view request) {
    if (const std::optional<std::string> response = mount.server.answer(request)) {
      (void)write_all(mount.device.get(), *response);
    }
  };
  if (!held_ && !mount.postponed.empty()) {
    respond(mount.postponed.front());
    mount.postponed.pop_front();
    return;
  }
  if (!mount.device || !poller.ready(mount.device.get())) {
    return;
  }
  const ssize_t size = ::read(mount.device.get(), buffer_.data(), buffer_.size());
  if (size < 0 && errno == ENODEV) {
    mount.device.reset();
  }
  const std::string_view request(buffer_.data(), std::max<ssize_t>(size, 0));
  const std::optional<fuse_in_header> header = ByteReader(request).read<fuse_in_header>();
  if (!header) {
    return;
  }
  // The main thread is never made to wait, since only it can end the hold.
  if (held_ && header->opcode != FUSE_INIT && static_cast<pid_t>(header->pid) != ::getpid()) {
    mount.postponed.emplace_back(request);
  } else {
    respond(request);
  }
}

Expected<Value> Relay::ask_host(const Value& request) {
  const Error lost{.system_code = EIO};
  const Expected<std::string> payload = encode_value(request, kAnySize);
  if (!payload || (held_ && !mounting_)) {
    return lost;
  }
  host_.queue(CLOCHE_FRAME_MOUNT, 0, *payload);
  // The agent is not heard meanwhile, so its echo of a hold comes after this answer.
  for (answer_.reset(); !answer_;) {
    Poller poller;
    watch_channel(poller, host_);
    watch_channel(poller, agent_, /*receiving=*/false);
    poller.wait();
    if (!hear_host()) {
      return lost;
    }
  }
  Expected<Value> answer = decode_value(answer_->payload, kAnySize);
  if (!answer || answer->items().size() != 2) {
    return lost;
  }
  Value& content = (*answer->get<Value::List>())[1];
  if (answer->items()[0].flag()) {
    return std::move(content);
  }
  // The C library knows ENOTSUP by its other name.
  const std::string_view name = content["name"].text();
  const int code = name == "ENOTSUP" ? ENOTSUP : errno_named(name);
  return code != 0 ? Error{.system_code = code} : lost;
}

}  // namespace cloche::agent
