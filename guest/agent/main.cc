// The guest agent: init of a native sandbox. It speaks docs/agent-protocol.md on its descriptor 3.
// It is behind the walls, so nothing here protects the host.
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "base/errors.h"
#include "commands.h"
#include "files.h"
#include "kernels.h"
#include "mounts/mounts.h"
#include "waking.h"
#include "wire/value_codec.h"

namespace cloche::agent {
namespace {

constexpr int kChannel = 3;
constexpr int kFault = 125;
/// Further connections wait in the listener's queue.
constexpr std::size_t kMostStreams = 200;

class Agent {
 public:
  Agent(Channel& host, Console console, Fd child_signals)
      : host_(host),
        child_signals_(std::move(child_signals)),
        streams_(host),
        commands_(host, streams_, environment_),
        kernels_(host, std::move(console), environment_) {}

  /// Returns what to exit with.
  Expected<int> serve() {
    while (!kernels_.crash() || !host_.flush()) {
      Poller poller;
      if (!held_) {
        poller.watch(child_signals_.get(), POLLIN);
        poller.watch(streams_.size() < kMostStreams ? listener_.get() : -1, POLLIN);
        kernels_.watch(poller);
      }
      watch_channel(poller, host_);
      if (!held_) {
        streams_.watch(poller);
      }
      poller.wait();

      while (poller.ready(host_.fd())) {
        const std::optional<Frame> frame = CLOCHE_TAKE(host_.receive());
        if (!frame) {
          break;
        }
        CLOCHE_TRY(take(*frame));
      }
      if (held_) {
        continue;
      }
      kernels_.pump(poller);
      streams_.pump(poller);
      if (poller.ready(listener_.get())) {
        accept();
      }
      if (poller.ready(child_signals_.get())) {
        reap();
      }
    }
    return *kernels_.crash();
  }

 private:
  Expected<void> take(const Frame& frame) {
    if (Streams::is_stream_frame(frame)) {
      return streams_.take(frame);
    }
    if (frame.type == CLOCHE_FRAME_FREEZE || frame.type == CLOCHE_FRAME_HOLD) {
      (frame.type == CLOCHE_FRAME_HOLD ? held_ : frozen_) = frame.id != 0;
      signal_all_others(held_ || frozen_ ? SIGSTOP : SIGCONT);
      if (frame.type == CLOCHE_FRAME_HOLD && held_) {
        host_.queue(frame.type, frame.id, {});
      }
      return {};
    }
    const auto decode = [&] { return decode_value(frame.payload, kLargestMessage); };
    if (frame.type == CLOCHE_FRAME_RUN) {
      return kernels_.open_call(frame, CLOCHE_TAKE(decode()));
    }
    if (frame.type == CLOCHE_FRAME_REQUEST) {
      const Value request = CLOCHE_TAKE(decode());
      if (request.items().size() != 2) {
        return fail("a request is not a pair");
      }
      if (const auto value = answer(frame, request.items()[0].text(), request.items()[1])) {
        host_.queue(CLOCHE_FRAME_RESULT, frame.id, encode_answer(*value));
      }
      return {};
    }
    if (frame.type == CLOCHE_FRAME_CONFIGURE) {
      update(environment_, CLOCHE_TAKE(decode())["env"]);
    }
    kernels_.take(frame);
    return {};
  }

  /// Nothing if a kernel is to answer.
  std::optional<Expected<Value>> answer(const Frame& frame, std::string_view operation,
                                        const Value& argument) {
    if (operation == "listen") {
      return listen(static_cast<std::uint16_t>(argument["port"].integer()));
    }
    if (operation == "mounts") {
      return mounts_.show(argument, held_);
    }
    if (operation == "wake") {
      return wake(argument);
    }
    if (operation == "refresh") {
      const Expected<void> refreshed = refresh_kernel(argument);
      return refreshed ? Expected<Value>(Value()) : refreshed.error();
    }
    if (auto value = commands_.answer(operation, argument)) {
      return value;
    }
    if (auto value = files_.answer(operation, argument)) {
      return value;
    }
    if (operation == "start") {
      update(environment_, argument["env"]);
    }
    const auto passed = operation == "start" ? kernels_.start(frame, argument)
                                             : kernels_.open_call(frame, argument);
    return passed ? std::nullopt : std::optional<Expected<Value>>(passed.error());
  }

  static std::string encode_answer(const Expected<Value>& value) {
    const auto encoded = value ? encode_success(*value, kLargestMessage) : value.error();
    if (encoded) {
      return *encoded;
    }
    const char* name = ::strerrorname_np(encoded.error().system_code);
    return encode_failure({name != nullptr ? name : "EIO", encoded.error().message});
  }

  Expected<Value> wake(const Value& argument) {
    CLOCHE_TRY(refresh_kernel(argument));
    streams_.forget_guest_streams();
    listener_.reset();
    update(environment_, argument["env"]);
    kernels_.take({CLOCHE_FRAME_RESEED, 0, {}});
    return Value();
  }

  Expected<Value> listen(std::uint16_t port) {
    listener_.reset(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    const int on = 1;
    if (::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        ::setsockopt(listener_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
        ::listen(listener_.get(), SOMAXCONN) != 0) {
      return errno_error("cannot listen on port ", port);
    }
    return Value();
  }

  void accept() {
    if (Fd connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      last_stream_ = (last_stream_ + 1) | kFirstGuestStream;
      host_.queue(CLOCHE_FRAME_STREAM_OPEN, last_stream_, {});
      streams_.add(last_stream_, std::move(connection));
    }
  }

  void reap() {
    for (signalfd_siginfo signal{}; ::read(child_signals_.get(), &signal, sizeof signal) > 0;) {
    }
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      kernels_.reaped(pid, status);
      commands_.reaped(pid, status);
    }
  }

  Channel& host_;
  Mounts mounts_{host_};
  Fd child_signals_;
  Environment environment_;
  Streams streams_;
  Commands commands_;
  Kernels kernels_;
  Files files_;
  /// Each connection to it becomes a stream to the host's proxy.
  Fd listener_;
  std::uint32_t last_stream_ = kFirstGuestStream;
  bool frozen_ = false;
  /// While the machine is being saved or restored, the agent only answers requests of its own.
  bool held_ = false;
};

Expected<int> run() {
  // Keeps its children, which have the same user, away from its memory and descriptors.
  ::prctl(PR_SET_DUMPABLE, 0);
  ::fcntl(kChannel, F_SETFD, FD_CLOEXEC);
  set_nonblocking(kChannel);
  ::signal(SIGPIPE, SIG_IGN);
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  ::sigprocmask(SIG_BLOCK, &child, nullptr);
  Fd child_signals(::signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!child_signals) {
    return errno_error("cannot watch for children");
  }
  Channel host(Fd(kChannel), kLargestMessage);
  Console console = CLOCHE_TAKE(Console::create(host));
  return Agent(host, std::move(console), std::move(child_signals)).serve();
}

}  // namespace
}  // namespace cloche::agent

int main() {
  const auto status = cloche::agent::run();
  if (!status && status.error().system_code != EPIPE) {
    (void)cloche::write_all(STDERR_FILENO, "cloche-agent: " + status.error().message + '\n');
  }
  return status ? *status : cloche::agent::kFault;
}
