#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <thread>

#include "base/fd.h"

namespace cloche::doctor {

/// An HTTP server on a free port of 127.0.0.1, which answers with `token`.
class Listener {
 public:
  static Expected<std::unique_ptr<Listener>> start(std::string token);
  Listener(Fd socket, std::uint16_t port, Wakeup stop, std::string token);
  Listener(const Listener&) = delete;
  ~Listener();

  std::uint16_t port() const { return port_; }
  /// Only those that held the token, since any program of the host may connect.
  int requests() const { return requests_; }

 private:
  void serve();

  Fd socket_;
  std::uint16_t port_;
  Wakeup stop_;
  std::string token_;
  std::atomic<int> requests_ = 0;
  std::thread thread_;
};

}  // namespace cloche::doctor
