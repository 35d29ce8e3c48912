// A listening socket whose connections are each served on a thread.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "doors/http/connection.h"

namespace cloche::http {

class Listener {
 public:
  /// `address` is "HOST:PORT", or "PORT" for 127.0.0.1. Port 0 takes any that is free.
  static Expected<Listener> open(std::string_view address);

  /// Such as "http://127.0.0.1:8080".
  const std::string& url() const { return url_; }

  /// Returns once `stop` is readable or hung up and every handler has returned. A connection
  /// beyond `max_connections` gets status 503.
  void serve(const Routes& routes, std::size_t max_connections, int stop) const;

 private:
  Listener(Fd socket, std::string url) : socket_(std::move(socket)), url_(std::move(url)) {}

  Fd socket_;
  std::string url_;
};

}  // namespace cloche::http
