#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/poller.h"
#include "child.h"
#include "wire/channel.h"

namespace cloche::agent {

/// The standard streams that kernels and their children share. They are real pipes, so that
/// whatever writes to a descriptor is heard. Between calls output waits in them.
class Console {
 public:
  /// Kernels number their calls below this.
  static constexpr std::uint32_t kFirstCall = 1U << 31;

  static Expected<Console> create(Channel& host);

  void speak_on(Channel& host) { host_ = &host; }
  /// While this is set, output does not wait for the next run: it is dropped.
  void set_dropping(bool dropping) { dropping_ = dropping; }

  /// For `Child::descriptors`.
  std::map<int, int> descriptors() const;

  /// During a run, input comes from the host's `stdin` service if `has_input`; else it is empty.
  void begin_run(bool has_input);
  void end_run();
  /// Sends all the output that has been written so far.
  void drain();
  /// Takes what is waiting on standard error, as the reason why a kernel did not start.
  std::string take_errors();
  /// Takes the host's reply to a call from `kFirstCall` up.
  void take_reply(const Frame& reply);

  void watch(Poller& poller) const;
  void pump(const Poller& poller);

 private:
  explicit Console(Channel& host) : host_(&host) {}
  void forward(std::size_t stream);
  void feed_input();

  Channel* host_;
  std::array<Pipe, 2> outputs_;
  /// The writing end is open only while there may be more input, so readers otherwise see its end.
  Pipe input_;
  std::string unwritten_;
  std::uint32_t input_call_ = kFirstCall;
  bool running_ = false;
  bool dropping_ = false;
};

}  // namespace cloche::agent
