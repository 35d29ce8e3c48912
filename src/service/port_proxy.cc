#include "service/port_proxy.h"

#include <poll.h>
#include <sys/socket.h>

#include <utility>

#include "base/errors.h"
#include "base/poller.h"
#include "base/process_table.h"
#include "http/framing.h"
#include "http/response_reader.h"
#include "http/tunnel.h"

namespace cloche::service {
namespace {

constexpr std::chrono::milliseconds kBetweenSends{250};
constexpr std::uint64_t kLargestInflatedBody = 16 << 20;
constexpr std::size_t kPieceSize = 64 << 10;

Error client_has_gone() { return {"the client has gone", ECONNRESET}; }

std::optional<std::uint64_t> stated_length(const Headers& headers) {
  const Header* header = find_header(headers, "content-length");
  return header != nullptr ? std::optional(number_after(header->value, "")) : std::nullopt;
}

class Forwarding {
 public:
  /// `for_peer` is null if the server is a guest's.
  Forwarding(Fd server, http::Exchange& exchange, const Headers* for_peer = nullptr)
      : server_(std::move(server)),
        for_peer_(for_peer),
        exchange_(exchange),
        reader_(exchange.request().method != "HEAD"),
        chunked_(!exchange.header("transfer-encoding").empty()),
        // A request with a body, as for h2c, goes on without its upgrade.
        upgrades_(!exchange.header("upgrade").empty() && !chunked_ &&
                  stated_length(exchange.request().headers).value_or(0) == 0) {}

  Expected<void> run(std::string_view target) {
    CLOCHE_TRY(send_request(target));
    while (!reader_.is_done()) {
      const auto woken = exchange_.wait(server_.get(), std::chrono::hours(1));
      if (woken == http::Exchange::Woken::kClientGone) {
        return client_has_gone();
      }
      CLOCHE_TRY(relay());
    }
    return {};
  }

 private:
  Expected<void> send_request(std::string_view target) {
    const HttpRequest& request = exchange_.request();
    Headers headers = request.headers;
    std::optional<std::uint64_t> length = stated_length(headers);
    http::remove_framing(headers);
    // The exchange inflates the body, and many a guest's server needs to be told the length.
    const bool is_encoded = !exchange_.header("content-encoding").empty();
    if (is_encoded && for_peer_ == nullptr) {
      CLOCHE_TRY(exchange_.read_whole_body(kLargestInflatedBody));
    }
    remove_headers(headers, {"content-encoding"});
    if (!request.body.empty() || (is_encoded && for_peer_ == nullptr)) {
      length = request.body.size();
      chunked_ = false;
    } else if (is_encoded) {
      chunked_ = true;
    }
    if (for_peer_ != nullptr) {
      for (const Header& header : *for_peer_) {
        remove_headers(headers, {lowercase(header.name)});
        headers.push_back(header);
      }
    }
    if (!upgrades_) {
      remove_headers(headers, {"upgrade"});
    }
    headers.push_back({"Connection", upgrades_ ? "Upgrade" : "close"});
    if (chunked_) {
      headers.push_back({"Transfer-Encoding", "chunked"});
    } else if (length) {
      headers.push_back({"Content-Length", std::to_string(*length)});
    }
    CLOCHE_TRY(send(http::head_of(cat(request.method, ' ', target, " HTTP/1.1"), headers)));
    CLOCHE_TRY(send(request.body));
    for (bool more = !upgrades_; more && takes_more();) {
      const std::string_view piece = CLOCHE_TAKE(exchange_.read());
      CLOCHE_TRY(chunked_ ? send(http::as_chunk(piece)) : send(piece));
      more = !piece.empty();
    }
    return {};
  }

  bool takes_more() const { return !refuses_more_ && !reader_.is_done(); }

  /// A server may answer before it has read all, and may wait until that answer has been read.
  Expected<void> send(std::string_view bytes) {
    while (!bytes.empty() && takes_more()) {
      const ssize_t count =
          ::send(server_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (count >= 0) {
        bytes.remove_prefix(count);
      } else if (errno != EAGAIN && errno != EINTR) {
        refuses_more_ = true;
      } else if (exchange_.client_has_gone()) {
        return client_has_gone();
      } else {
        Poller poller;
        poller.watch(server_.get(), POLLIN | POLLOUT);
        poller.wait(kBetweenSends);
        CLOCHE_TRY(relay());
      }
    }
    return {};
  }

  /// Passes on what the server has sent, if anything.
  Expected<void> relay() {
    const ssize_t count = ::recv(server_.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      return {};
    }
    CLOCHE_TRY(reader_.add(std::string_view(buffer_).substr(0, count > 0 ? count : 0)));
    HttpResponse* response = reader_.response();
    if (response == nullptr) {
      return {};
    }
    // Only the owner can check a token. Until it has, the connection gives way to others.
    if (for_peer_ != nullptr && exchange_.status() == 0 && response->status != 401 &&
        exchange_.request().method != "OPTIONS" && !exchange_.admit()) {
      return client_has_gone();
    }
    if (response->status == 101) {
      return upgrade(response->headers);
    }
    if (exchange_.status() == 0) {
      begin_response(response->status, response->headers);
    }
    if (!response->body.empty() && !exchange_.write(std::exchange(response->body, {}))) {
      return client_has_gone();
    }
    return {};
  }

  void begin_response(int status, Headers headers) {
    const std::optional<std::uint64_t> length = stated_length(headers);
    http::remove_framing(headers);
    if (status == 204 || status == 304) {
      exchange_.respond({status, "", std::move(headers), ""});
    } else {
      exchange_.begin_stream(headers, length, status);
    }
  }

  Expected<void> upgrade(const Headers& headers) {
    if (!upgrades_) {
      return refusal(ErrorKind::kUnreachable,
                     "the server in the sandbox switched protocols unasked");
    }
    http::Exchange::Raw client = exchange_.take_over();
    http::run_tunnel({client.socket,
                      http::head_of("HTTP/1.1 101 Switching Protocols", headers) + reader_.rest()},
                     {server_.get(), std::move(client.unread)}, http::TunnelLife::kWhileServed);
    return {};
  }

  Fd server_;
  const Headers* for_peer_;
  http::Exchange& exchange_;
  http::ResponseReader reader_;
  std::string buffer_ = std::string(kPieceSize, '\0');
  bool chunked_;
  bool upgrades_;
  bool refuses_more_ = false;
};

}  // namespace

Expected<void> forward(Computer& computer, std::uint16_t port, std::string_view target,
                       http::Exchange& exchange) {
  Expected<Fd> server = computer.connect(port);
  if (!server && server.error().system_code == ECONNREFUSED) {
    // Clients look for these words.
    return refusal(ErrorKind::kUnreachable,
                   "the sandbox is running but the port is not open: nothing listens on ", port);
  }
  return Forwarding(CLOCHE_TAKE(std::move(server)), exchange).run(target);
}

Expected<void> forward_to_peer(Fd peer, const Headers& more, http::Exchange& exchange) {
  return Forwarding(std::move(peer), exchange, &more).run(exchange.request().target);
}

}  // namespace cloche::service
