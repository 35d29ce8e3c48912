#include "doors/rpc/remote.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <new>
#include <utility>

#include "base/errors.h"
#include "doors/rpc/server.h"
#include "http/status.h"
#include "http/websocket.h"
#include "wire/rpc/lines.h"

namespace cloche::rpc {
namespace {

using std::chrono::milliseconds;
using Clock = std::chrono::steady_clock;

constexpr std::size_t kReceiveBytes = 64 << 10;
/// A ping keeps proxies from closing a quiet socket, and gives TCP something to acknowledge.
constexpr milliseconds kPingAfter = std::chrono::seconds(20);
/// A client that has acknowledged nothing for this long has vanished, or has stopped reading.
constexpr milliseconds kPatience = std::chrono::seconds(60);
/// With this much unsent, no more is read: any message, even a wrong one, may add an answer.
constexpr std::size_t kMostUnsent = 16 << 20;
/// Unlike an upload, a message is held whole, and takes several times its size once it is parsed.
constexpr std::uint64_t kLongestMessage = 256 << 20;
/// How much larger than the longest message one may be once decoded. It fits in the backlog.
constexpr std::uint64_t kDecodingAllowance = kMostBacklog / 4 * 3;
/// The answers of a batch are all held at once, and each may be a whole file.
constexpr std::size_t kLongestBatch = 16;

constexpr std::string_view kNormalClosure = "\x03\xe8";
constexpr std::string_view kProtocolError = "\x03\xea";

Expected<std::string> handshake_for(const http::Exchange& exchange, std::uint64_t max_request) {
  const auto accept = http::websocket_accept(exchange.header("sec-websocket-key"));
  if (exchange.request().method != "GET" || lowercase(exchange.header("upgrade")) != "websocket" ||
      exchange.header("sec-websocket-version") != "13" || !accept) {
    return fail("/rpc takes a WebSocket of version 13; give the server's URL to an SDK as `url`");
  }
  return cat("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n",
             "Sec-WebSocket-Accept: ", *accept, "\r\nCloche-Max-Request: ", max_request,
             "\r\n\r\n");
}

void set_tcp_option(int socket, int name, int value) {
  ::setsockopt(socket, IPPROTO_TCP, name, &value, sizeof value);
}

/// One client, from the handshake to the end of its sessions.
class Conversation {
 public:
  Conversation(int socket, LineWriter& output, service::Tenant& tenant)
      : socket_(socket),
        output_(output),
        caps_(tenant.registry().caps()),
        reader_(max_request_of(caps_)),
        peer_(Peer::create({.send =
                                [&output](std::string message) {
                                  std::string head =
                                      http::websocket_head(http::Opcode::kText, message.size());
                                  output.send_raw(std::move(head), std::move(message));
                                },
                            .max_batch = kLongestBatch,
                            .max_decoded = max_request_of(caps_) + kDecodingAllowance})),
        server_({.peer = peer_,
                 .has_room = [&output] { return output.wait_for_room(kRoomWait); },
                 .offer = &tenant.offer(),
                 .tenant = &tenant},
                tenant.registry()) {}
  ~Conversation() { peer_->close(); }

  /// Until the client closes or goes. An error if it breaks the rules of WebSocket, or if a message
  /// cannot be held.
  Expected<void> listen(std::string_view input) {
    std::string buffer(kReceiveBytes, '\0');
    do {
      while (const auto message = CLOCHE_TAKE(next_message(input))) {
        if (message->opcode == http::Opcode::kClose) {
          return {};
        }
        take(*message);
      }
      input = receive(buffer);
    } while (!input.empty());
    return {};
  }

 private:
  Expected<std::optional<http::WebSocketReader::Message>> next_message(std::string_view& input) {
    try {
      return reader_.feed(input);
    } catch (const std::bad_alloc&) {
      return fail("the server has no memory for this message");
    }
  }

  void take(const http::WebSocketReader::Message& message) {
    while (!output_.wait_for_room(kPatience, kMostUnsent)) {
    }
    if (message.too_long) {
      peer_->refuse(cat("a message is longer than ", describe_size(max_request_of(caps_))));
    } else if (message.opcode == http::Opcode::kPing) {
      output_.send_raw(http::websocket_frame(http::Opcode::kPong, message.payload));
    } else if (message.opcode != http::Opcode::kPong) {
      peer_->receive(message.payload);
      last_busy_ = Clock::now();
    }
  }

  bool has_idled() {
    // A request that was in progress at the last look may have ended just now.
    if (const bool busy = peer_->backlog() != 0; std::exchange(was_busy_, busy) || busy) {
      last_busy_ = Clock::now();
    }
    return Clock::now() - last_busy_ >= caps_.idle_timeout;
  }

  /// Empty once the socket has ended, or has been idle for too long.
  std::string_view receive(std::string& buffer) {
    const milliseconds interval =
        std::min(kPingAfter, std::chrono::ceil<milliseconds>(caps_.idle_timeout / 4));
    while (!has_idled()) {
      pollfd watched{socket_, POLLIN, 0};
      if (::poll(&watched, 1, static_cast<int>(interval.count())) == 0) {
        output_.send_raw(http::websocket_frame(http::Opcode::kPing, {}));
        continue;
      }
      const ssize_t count = ::recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
      if (count >= 0 || (errno != EINTR && errno != EAGAIN)) {
        return {buffer.data(), count > 0 ? static_cast<std::size_t>(count) : 0};
      }
    }
    return {};
  }

  const int socket_;
  LineWriter& output_;
  const service::Caps& caps_;
  Clock::time_point last_busy_ = Clock::now();
  bool was_busy_ = false;
  http::WebSocketReader reader_;
  const std::shared_ptr<Peer> peer_;
  Server server_;
};

}  // namespace

std::uint64_t max_request_of(const service::Caps& caps) {
  return std::min(caps.max_request, kLongestMessage);
}

void serve_remote(http::Exchange& exchange, service::Tenant& tenant) {
  const auto handshake = handshake_for(exchange, max_request_of(tenant.registry().caps()));
  if (!handshake) {
    constexpr int kUpgradeRequired = 426;
    HttpResponse response = http::json_response(
        kUpgradeRequired, http::error_object(kUpgradeRequired, handshake.error().message));
    response.headers.insert(response.headers.end(),
                            {{"Upgrade", "websocket"}, {"Sec-WebSocket-Version", "13"}});
    exchange.respond(response);
    return;
  }
  const http::Exchange::Raw raw = exchange.take_over();
  set_tcp_option(raw.socket, TCP_NODELAY, 1);
  set_tcp_option(raw.socket, TCP_USER_TIMEOUT, kPatience.count());
  LineWriter output(raw.socket);
  output.send_raw(*handshake);
  const Expected<void> ended = Conversation(raw.socket, output, tenant).listen(raw.unread);
  // Last of all, so that a client that sees it knows that its sessions count no longer.
  output.send_raw(http::websocket_frame(
      http::Opcode::kClose,
      ended ? cat(kNormalClosure) : cat(kProtocolError, ended.error().message)));
}

}  // namespace cloche::rpc
