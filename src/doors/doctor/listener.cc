#include "doors/doctor/listener.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <list>

#include "base/errors.h"
#include "base/poller.h"

namespace cloche::doctor {
namespace {

constexpr std::size_t kLongestRequest = 1 << 16;
constexpr std::size_t kMostClients = 16;

struct Client {
  Fd socket;
  std::string request = {};
};

}  // namespace

Expected<std::unique_ptr<Listener>> Listener::start(std::string token) {
  Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    return errno_error("cannot listen on 127.0.0.1");
  }
  Wakeup stop = CLOCHE_TAKE(Wakeup::create());
  return std::make_unique<Listener>(std::move(socket), ntohs(address.sin_port), std::move(stop),
                                    std::move(token));
}

Listener::Listener(Fd socket, std::uint16_t port, Wakeup stop, std::string token)
    : socket_(std::move(socket)),
      port_(port),
      stop_(std::move(stop)),
      token_(std::move(token)),
      thread_([this] { serve(); }) {}

Listener::~Listener() {
  stop_.signal();
  thread_.join();
}

void Listener::serve() {
  const std::string response =
      cat("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: ", token_.size(), "\r\n\r\n",
          token_);
  // True once the client is done with.
  const auto hear = [&](Client& client) {
    std::array<char, 4096> piece{};
    const ssize_t size = ::recv(client.socket.get(), piece.data(), piece.size(), 0);
    client.request.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
    if (client.request.find("\r\n\r\n") == std::string::npos) {
      return size <= 0 || client.request.size() > kLongestRequest;
    }
    if (client.request.find(token_) != std::string::npos) {
      ++requests_;
      ::send(client.socket.get(), response.data(), response.size(), MSG_NOSIGNAL);
    }
    return true;
  };
  for (std::list<Client> clients;;) {
    Poller poller;
    poller.watch(stop_.fd(), POLLIN);
    poller.watch(clients.size() < kMostClients ? socket_.get() : -1, POLLIN);
    for (const Client& client : clients) {
      poller.watch(client.socket.get(), POLLIN);
    }
    poller.wait();
    if (poller.ready(stop_.fd())) {
      return;
    }
    clients.remove_if(
        [&](Client& client) { return poller.ready(client.socket.get()) && hear(client); });
    if (poller.ready(socket_.get())) {
      if (Fd accepted{::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        clients.push_back({std::move(accepted)});
      }
    }
  }
}

}  // namespace cloche::doctor
