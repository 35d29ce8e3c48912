#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "base/poller.h"
#include "fuse_server.h"
#include "wire/channel.h"

namespace cloche::agent {

/// A thread that stands between the host and the rest of the agent. It passes their frames on, and
/// serves the mounts with frames of its own. The agent's main thread could not: it uses the mounts
/// itself, and would wait for its own answer. A process would be stopped along with all others.
class Relay {
 public:
  struct Served {
    /// An open /dev/fuse that has been mounted.
    Fd device;
    FuseServer server;
    /// The requests that came while the guest was held.
    std::deque<std::string> postponed = {};
  };

  /// `host` is the real channel, and `agent` leads to the main thread, whose closing ends this.
  Relay(Channel host, Fd agent, Wakeup changed, bool held);
  ~Relay() { thread_.join(); }

  /// Lets `edit` change the mounts, which are by their paths, while none is being served.
  void change(const std::function<void(std::map<std::string, Served>&)>& edit);
  /// While the guest is held the host is asked nothing, unless this is set and the main thread is
  /// the one that waits.
  void set_mounting(bool mounting);

  /// For the servers.
  Expected<Value> ask_host(const Value& request);

 private:
  Expected<void> run();
  Expected<void> hear_host();
  Expected<void> hear_agent();
  void serve(Served& mount, const Poller& poller);

  Channel host_;
  Channel agent_;
  Wakeup changed_;
  bool hold_is_wanted_;
  /// From the agent's echo of a hold on, so that the channel is empty when the host sees that.
  bool held_;
  /// Whether frames may be waiting in the agent's channel, which `poll` cannot see.
  bool is_behind_ = false;
  std::optional<Frame> answer_;
  std::string buffer_;

  std::mutex mutex_;
  std::map<std::string, Served> mounts_;
  bool mounting_ = false;

  std::thread thread_;
};

}  // namespace cloche::agent
