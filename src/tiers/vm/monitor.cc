#include "tiers/vm/monitor.h"

#include <sys/socket.h>

#include <array>

#include "base/errors.h"
#include "base/json.h"
#include "base/poller.h"

namespace cloche::vm {
namespace {

constexpr std::size_t kLongestMessage = 64 << 10;
constexpr auto kPatience = std::chrono::seconds(60);

}  // namespace

Expected<void> Monitor::execute(std::string_view command, Value::Map arguments) {
  if (last_id_ == 0 && command != "qmp_capabilities") {
    CLOCHE_TRY(execute("qmp_capabilities"));
  }
  const std::string request = write_json(
      Value::Map{{"execute", command}, {"arguments", std::move(arguments)}, {"id", ++last_id_}});
  if (::send(socket_.get(), request.data(), request.size(), MSG_DONTWAIT | MSG_NOSIGNAL) !=
      static_cast<ssize_t>(request.size())) {
    return errno_error("cannot reach QEMU");
  }
  for (const auto deadline = Clock::now() + kPatience;;) {
    // The greeting and events have no id.
    const Value message = CLOCHE_TAKE(next_message(deadline));
    if (message["id"].integer() != last_id_) {
      continue;
    }
    if (!message["error"].is_null()) {
      return fail("QEMU refused ", command, ": ", quote(message["error"]["desc"].text()));
    }
    return {};
  }
}

Expected<Value> Monitor::next_message(Clock::time_point deadline) {
  while (Clock::now() < deadline) {
    if (const std::size_t end = unread_.find('\n'); end != std::string::npos) {
      auto message = parse_json(std::string_view(unread_).substr(0, end));
      unread_.erase(0, end + 1);
      return message;
    }
    if (unread_.size() > kLongestMessage) {
      return fail("QEMU sent a message that is too long");
    }
    Poller poller;
    poller.watch(socket_.get(), POLLIN);
    poller.wait(std::chrono::seconds(1));
    std::array<char, 4096> buffer{};
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0) {
      unread_.append(buffer.data(), count);
    } else if (count == 0 || errno != EAGAIN) {
      return Error{"QEMU has ended", EPIPE};
    }
  }
  return Error{"QEMU did not answer in time", ETIMEDOUT};
}

}  // namespace cloche::vm
