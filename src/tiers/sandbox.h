#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cloche/options.h"
#include "cloche/result.h"
#include "wire/channel.h"

namespace cloche {

/// The limits of one call that a tier may enforce from its own side.
struct CallBudget {
  /// The call cannot rightly use more CPU time than this on one core. It backs up the session's
  /// own timers, for when the session's thread is held up.
  Duration backstop{};
  std::optional<std::uint64_t> fuel;
};

/// Why a guest is gone.
struct Death {
  /// `kCrashed`, `kOutOfMemory`, `kOutOfFuel` or `kTimeout`.
  Status status = Status::kCrashed;
  std::string message;
};

/// One running guest behind the walls of one tier. It speaks docs/internals/protocol.md on
/// `channel()`. Destroying it ends the guest and all that the guest started. One thread uses it at
/// a time.
class Sandbox {
 public:
  virtual ~Sandbox() = default;

  virtual FrameLink& channel() = 0;

  /// Queues a frame for the guest on the channel.
  virtual void send(std::uint32_t type, std::uint32_t id, std::string_view payload) {
    channel().queue(type, id, payload);
  }

  /// The same, for a payload that may be large and that the caller has no more use for.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): a tier may keep it.
  virtual void send_owned(std::uint32_t type, std::uint32_t id, std::string payload) {
    send(type, id, payload);
  }

  /// Comes just before the `run` or `request` frame with this id is sent, and again on a resume.
  virtual void begin_call(std::uint32_t id, const CallBudget& budget) = 0;
  /// After the `result`, the session reads on until this holds.
  virtual bool settled() const { return true; }
  /// Takes a frame of the tier's own, from CLOCHE_FRAME_FIRST_TIER_TYPE up. An error ends the
  /// guest.
  virtual Expected<void> take_tier_frame(Frame& frame) = 0;

  /// Asks the guest to stop that call. It is repeated every few milliseconds until the guest stops,
  /// and the guest is to see it once.
  virtual void interrupt(std::uint32_t id) = 0;
  /// For a call that has outlasted its `grace`: has the guest end that call's processes, and if
  /// need be its kernel. Returns how long that may take, or nothing if the whole guest must be
  /// killed.
  virtual std::optional<Duration> force(std::uint32_t /*id*/, Duration /*grace*/) { return {}; }
  /// Stops the guest from using the CPU while a call waits for approval, or lets it go on.
  virtual void set_frozen(bool frozen) = 0;
  /// Whether the guest can do nothing until the host or a clock wakes it, if the tier can tell.
  virtual std::optional<bool> is_waiting() { return std::nullopt; }
  /// Ends the guest now, if it has not ended, and says what ended it.
  virtual Death kill() = 0;

  /// The CPU time used so far, read from outside the guest.
  virtual Duration cpu_time() = 0;
  /// Sets `peak_memory_bytes` and `fuel` for the last call, and may refine `cpu_ms`.
  virtual void fill_usage(Usage& usage) = 0;
};

}  // namespace cloche
