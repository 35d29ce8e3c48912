#include "doors/http/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <array>
#include <charconv>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/background.h"
#include "base/errors.h"

namespace cloche::http {
namespace {

constexpr timeval kTimeToWrite{.tv_sec = 30, .tv_usec = 0};

template <typename T>
void set_option(const Fd& socket, int level, int name, const T& value) {
  ::setsockopt(socket.get(), level, name, &value, sizeof value);
}

Expected<std::string> url_of(const Fd& socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (::getsockname(socket.get(), address, &size) != 0 ||
      ::getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return errno_error("cannot tell the listening address");
  }
  const bool brackets = storage.ss_family == AF_INET6;
  return cat("http://", brackets ? "[" : "", host.data(), brackets ? "]:" : ":", port.data());
}

class Connections {
 public:
  Connections(const Routes& routes, std::size_t limit) : routes_(routes), limit_(limit) {}

  ~Connections() {
    std::unique_lock lock(mutex_);
    for (const auto& [number, socket] : open_) {
      ::shutdown(number, SHUT_RDWR);
    }
    closed_.wait(lock, [&] { return open_.empty(); });
  }

  void add(Fd socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, SOL_SOCKET, SO_SNDTIMEO, kTimeToWrite);
    const int number = socket.get();
    const std::lock_guard lock(mutex_);
    if (open_.size() < limit_ && run_in_background([this, number] { serve(number); })) {
      open_.emplace(number, std::move(socket));
    } else {
      refuse_connection(number, routes_, {503, "the server has too many connections"});
    }
  }

 private:
  void serve(int number) {
    serve_connection(number, routes_);
    const std::lock_guard lock(mutex_);
    open_.erase(number);
    closed_.notify_all();
  }

  const Routes& routes_;
  const std::size_t limit_;
  std::mutex mutex_;
  std::condition_variable closed_;
  std::map<int, Fd> open_;
};

}  // namespace

Expected<Listener> Listener::open(std::string_view address) {
  const std::size_t colon = address.rfind(':');
  const std::string port(address.substr(colon + 1));
  std::string host(address.substr(0, colon == std::string_view::npos ? 0 : colon));
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  }
  std::uint16_t number = 0;
  const auto parsed = std::from_chars(port.data(), port.data() + port.size(), number);
  if (parsed.ec != std::errc() || parsed.ptr != port.data() + port.size()) {
    return fail(quote(address), " is not of the form HOST:PORT or PORT");
  }
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          ::getaddrinfo(host.empty() ? "127.0.0.1" : host.c_str(), port.c_str(), &wanted, &found)) {
    return fail("cannot listen on ", quote(address), ": ", ::gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, ::freeaddrinfo);
  Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (!socket || ::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    return errno_error("cannot listen on ", quote(address));
  }
  std::string url = CLOCHE_TAKE(url_of(socket));
  return Listener(std::move(socket), std::move(url));
}

void Listener::serve(const Routes& routes, std::size_t max_connections, int stop) const {
  Connections connections(routes, max_connections);
  for (;;) {
    std::array<pollfd, 2> watched{{{socket_.get(), POLLIN, 0}, {stop, POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), -1);
    if (watched[1].revents != 0) {
      return;
    }
    if (Fd accepted{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      connections.add(std::move(accepted));
    } else if (errno != EAGAIN) {
      // Out of descriptors, the socket stays readable.
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

}  // namespace cloche::http
