#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/fd.h"
#include "base/poller.h"
#include "wire/channel.h"

namespace cloche {

/// The agent numbers the streams that it opens from here up. The host's are below.
inline constexpr std::uint32_t kFirstGuestStream = 1U << 31;
/// The host's streams from here up are connections, which do not outlast it. Commands' are below.
inline constexpr std::uint32_t kFirstConnection = 1U << 30;
/// How much may be sent on a stream and not yet credited.
inline constexpr std::size_t kStreamWindow = 256 << 10;

/// Adds the channel to `poller`, having written what it takes now. A reader that has too much to
/// pass on already leaves `receiving` off.
void watch_channel(Poller& poller, Channel& channel, bool receiving = true);

/// Carries byte streams over a channel, between descriptors at its two ends. Each stream has a
/// window of its own, so that a slow reader holds up no other, and bounds what the peer can queue.
class Streams {
 public:
  explicit Streams(Channel& channel) : channel_(&channel) {}
  /// For when the same peer has come to be on another channel.
  void move_to(Channel& channel) { channel_ = &channel; }

  static bool is_stream_frame(const Frame& frame);

  /// What is read from `source` goes to the peer, and what the peer sends is written to `sink`.
  /// Either may be empty. The caller ignores SIGPIPE.
  void add(std::uint32_t id, Fd source, Fd sink);
  /// The same for both directions of a socket or a terminal, which is made non-blocking.
  void add(std::uint32_t id, Fd both);
  /// The same with no SIGPIPE. When the socket's other end is closed, the stream is too, however
  /// silent the peer.
  void add_socket(std::uint32_t id, Fd socket);
  /// Ends the stream after what its source holds now. What comes later is read and dropped.
  void finish(std::uint32_t id);

  /// Closes the streams that the guest opened, and tells the peer nothing: it has been replaced.
  void forget_guest_streams() {
    streams_.erase(streams_.lower_bound(kFirstGuestStream), streams_.end());
  }

  /// For a new host: closes the old one's connections, and expects none of the credit that it owed.
  void forget_host();

  /// Whether the stream's source has not ended.
  bool sending(std::uint32_t id) const;
  /// How much the peer has sent that is not credited yet.
  std::size_t unwritten(std::uint32_t id) const;
  /// How many streams have this id or a higher one.
  std::size_t count_from(std::uint32_t id) const;
  bool has(std::uint32_t id) const { return streams_.contains(id); }
  /// Whether the peer may still send on this stream, or what it sent is not all written.
  bool receiving(std::uint32_t id) const;
  std::size_t size() const { return streams_.size(); }

  /// Takes a frame for which `is_stream_frame` holds. An error if the peer breaks the rules.
  Expected<void> take(const Frame& frame);
  void watch(Poller& poller) const;
  void pump(const Poller& poller);

 private:
  struct Stream {
    Fd source;
    Fd sink;
    /// Sent, and not yet written by the peer.
    std::size_t in_flight = 0;
    std::string unwritten = {};
    bool peer_ended = false;
    bool heeds_hang_up = false;
    /// After `finish`: how much is still to be sent.
    std::optional<std::size_t> left = {};
  };

  void read(std::uint32_t id, Stream& stream);
  void write(std::uint32_t id, Stream& stream);

  Channel* channel_;
  std::map<std::uint32_t, Stream> streams_;
};

}  // namespace cloche
