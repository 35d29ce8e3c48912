#include "ports.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/errors.h"
#include "kernel.h"

namespace cloche::agent {
namespace {

/// Further connections to the proxy wait in the listener's queue.
constexpr std::size_t kMostStreams = 200;
constexpr int kOn = 1;

Fd tcp_socket(int family) {
  Fd socket(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket) {
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  }
  return socket;
}

sockaddr_in loopback(std::uint16_t port) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
}

/// Returns an errno, or 0.
template <typename Address>
int connect_to(const Fd& socket, const Address& address) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return socket && ::connect(socket.get(), generic, sizeof address) == 0 ? 0 : errno;
}

}  // namespace

Expected<Value> Ports::listen(const Value& argument) {
  const auto port = static_cast<std::uint16_t>(argument["port"].integer());
  listener_ = tcp_socket(AF_INET);
  const sockaddr_in address = loopback(port);
  if (::setsockopt(listener_.get(), SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn) != 0 ||
      ::bind(listener_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(listener_.get(), SOMAXCONN) != 0) {
    return errno_error("cannot listen on port ", port);
  }
  return Value();
}

void Ports::connect(std::uint32_t request, const Value& argument) {
  begin({request, static_cast<std::uint32_t>(argument["stream"].integer()),
         static_cast<std::uint16_t>(argument["port"].integer())});
}

void Ports::begin(Attempt attempt) {
  attempt.socket = tcp_socket(attempt.over_ipv6 ? AF_INET6 : AF_INET);
  const int code = attempt.over_ipv6
                       ? connect_to(attempt.socket, sockaddr_in6{AF_INET6, htons(attempt.port), 0,
                                                                 in6addr_loopback, 0})
                       : connect_to(attempt.socket, loopback(attempt.port));
  if (code == EINPROGRESS) {
    attempts_.push_back(std::move(attempt));
  } else {
    conclude(std::move(attempt), code);
  }
}

void Ports::conclude(Attempt attempt, int code) {
  // A server on "localhost" may have taken ::1 alone.
  if (code == ECONNREFUSED && !std::exchange(attempt.over_ipv6, true)) {
    begin(std::move(attempt));
    return;
  }
  Expected<Value> answer = Value();
  if (code == 0) {
    streams_.add_socket(attempt.stream, std::move(attempt.socket));
  } else {
    answer = system_error(attempt.over_ipv6 ? ECONNREFUSED : code, cat("port ", attempt.port));
  }
  host_.queue(CLOCHE_FRAME_RESULT, attempt.request, encode_answer(answer));
}

void Ports::watch(Poller& poller) const {
  if (streams_.count_from(kFirstGuestStream) < kMostStreams) {
    poller.watch(listener_.get(), POLLIN);
  }
  for (const Attempt& attempt : attempts_) {
    poller.watch(attempt.socket.get(), POLLOUT);
  }
}

void Ports::pump(const Poller& poller) {
  if (poller.ready(listener_.get())) {
    accept();
  }
  for (Attempt& attempt : std::exchange(attempts_, {})) {
    // `poller` may speak of an earlier descriptor that had this number.
    pollfd state{attempt.socket.get(), POLLOUT, 0};
    if (::poll(&state, 1, 0) <= 0) {
      attempts_.push_back(std::move(attempt));
      continue;
    }
    int code = 0;
    socklen_t size = sizeof code;
    ::getsockopt(attempt.socket.get(), SOL_SOCKET, SO_ERROR, &code, &size);
    conclude(std::move(attempt), code);
  }
}

void Ports::accept() {
  if (Fd connection{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    last_stream_ = (last_stream_ + 1) | kFirstGuestStream;
    host_.queue(CLOCHE_FRAME_STREAM_OPEN, last_stream_, {});
    streams_.add(last_stream_, std::move(connection));
  }
}

}  // namespace cloche::agent
