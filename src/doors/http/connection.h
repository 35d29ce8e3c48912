// HTTP/1.1 on one accepted socket. Only connection.cc includes the parser's library.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "broker/http/message.h"

namespace cloche::http {

/// One request, and the way to answer it: `respond`, or `begin_stream` and then `write`.
class Exchange {
 public:
  enum class Woken : std::uint8_t { kReadable, kTimedOut, kClientGone };

  Exchange(int socket, HttpRequest request) : socket_(socket), request_(std::move(request)) {}

  const HttpRequest& request() const { return request_; }
  /// The value of the request's header with this lower-case name, or nothing.
  std::string_view header(std::string_view name) const;

  void respond(const HttpResponse& response);
  void begin_stream(const Headers& headers);
  /// False if the client has gone, or has stopped reading.
  bool write(std::string_view data);
  /// Waits until `fd` can be read. A server that is stopping counts as a client that has gone.
  Woken wait(int fd, std::chrono::milliseconds patience);

  /// Ends a stream. False if the connection can take no other request.
  bool finish();

 private:
  void send(std::string_view bytes);

  int socket_;
  HttpRequest request_;
  bool streaming_ = false;
  bool broken_ = false;
};

struct Refusal {
  int status = 400;
  std::string reason;
  Headers headers = {};
};

/// What a server does with requests. Each connection calls these on a thread of its own.
struct Routes {
  /// Sees a request before its body is read.
  std::function<std::optional<Refusal>(const HttpRequest&)> admit;
  std::function<void(Exchange&)> handle;
  /// The JSON body for a refusal, whether `admit`'s or the server's own.
  std::function<std::string(const Refusal&)> explain;
  std::uint64_t max_body = 0;
};

/// Serves requests until the client leaves, is too slow, or is refused.
void serve_connection(int socket, const Routes& routes);
/// Answers without reading the request.
void refuse_connection(int socket, const Routes& routes, const Refusal& refusal);

}  // namespace cloche::http
