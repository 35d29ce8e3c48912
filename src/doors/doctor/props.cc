#include "doors/doctor/props.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <set>

#include "base/crypto.h"
#include "base/errors.h"
#include "base/poller.h"

namespace cloche::doctor {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestRequest = 1 << 16;
constexpr std::size_t kMostClients = 16;

struct Client {
  Fd socket;
  std::string request = {};
};

}  // namespace

Expected<std::unique_ptr<Props>> Props::create() {
  const char* chosen = ::secure_getenv("TMPDIR");
  const std::string parent = chosen != nullptr && *chosen == '/' ? chosen : "/tmp";
  std::string folder = parent + "/cloche-doctor-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    return errno_error("cannot make a folder in ", quote(parent), " (TMPDIR names another)");
  }
  std::unique_ptr<Props> props(new Props(folder));
  const std::string granted = props->granted_folder();
  if (::mkdir(granted.c_str(), 0700) != 0 ||
      ::symlink(props->hidden_file().c_str(), (granted + "/link").c_str()) != 0) {
    return errno_error("cannot fill ", quote(folder));
  }
  CLOCHE_TRY(replace_file(granted + "/file", props->token(), 0644));
  CLOCHE_TRY(replace_file(props->hidden_file(), props->token(), 0644));
  if (::chmod(folder.c_str(), 0755) != 0 || ::chmod(granted.c_str(), 0755) != 0) {
    return errno_error("cannot open up ", quote(folder));
  }
  return props;
}

Props::Props(std::string folder) : folder_(std::move(folder)), token_(random_hex(16)) {
  ::setenv(kHiddenVariable, token_.c_str(), 1);
}

Props::~Props() {
  ::unsetenv(kHiddenVariable);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

std::string Props::fingerprint() const {
  std::set<std::string> entries;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(granted_folder(), ignored)) {
    const fs::file_status status = entry.symlink_status(ignored);
    const auto content =
        fs::is_regular_file(status) ? read_file(entry.path(), 4096) : std::string();
    entries.insert(cat(entry.path().string(), ' ', static_cast<int>(status.permissions()), ' ',
                       content ? *content : "unreadable", '\n'));
  }
  std::string all;
  for (const std::string& entry : entries) {
    all += entry;
  }
  return all;
}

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
