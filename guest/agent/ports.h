#pragma once

#include <cstdint>
#include <vector>

#include "cloche/value.h"
#include "wire/streams.h"

namespace cloche::agent {

/// Turns connections on the guest's loopback into streams: those to the proxy's port, and those
/// that the host asks for.
class Ports {
 public:
  Ports(Channel& host, Streams& streams) : host_(host), streams_(streams) {}

  Expected<Value> listen(const Value& argument);
  void stop_listening() { listener_.reset(); }
  /// Answers the request with this id once the connection is made or has failed.
  void connect(std::uint32_t request, const Value& argument);
  /// Gives up the connections that are not made yet, and answers nothing.
  void forget_host() { attempts_.clear(); }

  void watch(Poller& poller) const;
  void pump(const Poller& poller);

 private:
  struct Attempt {
    std::uint32_t request;
    std::uint32_t stream;
    std::uint16_t port;
    bool over_ipv6 = false;
    Fd socket = {};
  };

  void begin(Attempt attempt);
  /// `code` is an errno, or 0.
  void conclude(Attempt attempt, int code);
  void accept();

  Channel& host_;
  Streams& streams_;
  /// Each connection to it becomes a stream to the host's proxy.
  Fd listener_;
  std::uint32_t last_stream_ = kFirstGuestStream;
  std::vector<Attempt> attempts_;
};

}  // namespace cloche::agent
