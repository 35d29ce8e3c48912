#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "broker/broker.h"
#include "session/call/call_room.h"
#include "session/call/open_calls.h"
#include "session/call/output.h"
#include "session/call/watcher.h"
#include "session/state.h"
#include "tiers/sandbox.h"

namespace cloche {

/// Lets a stored session write ahead of its effects.
class CallRecorder {
 public:
  virtual ~CallRecorder() = default;
  /// The journal ends just now at a frame that the host has seen, so it may be stored up to here.
  virtual void reach_call() = 0;
  /// Stores the run, and the effect that is about to happen, if any.
  virtual Expected<void> record(const Effect* effect) = 0;
  /// Whether a pause could be stored.
  virtual bool can_pause() const = 0;
};

/// Why the host stopped a call.
enum class Stop : std::uint8_t { kInterrupt, kTimeout, kCpuTime };

/// How one stretch of a call ended. At most one of the first three is set; with none, it paused.
struct CallEnd {
  /// The payload of the guest's `result`.
  std::optional<Value> answer;
  std::optional<Death> death;
  /// The host could not go on, and has killed the guest.
  std::optional<Error> fault;
  std::optional<Stop> stop;
  /// Has the output, displays, effects and usage.
  Result partial;
};

/// Drives a guest from a `run` or `request` frame, or from a resume, until it answers, pauses or
/// dies: it collects output, serves requests through the broker, and enforces the time limits.
class Call {
 public:
  struct Parts {
    Sandbox& sandbox;
    const Broker& broker;
    const Options& options;
    const RunOptions& call;
    std::shared_ptr<Inbox> inbox;
    /// Its limits go down by what this stretch uses.
    UnfinishedRun& run;
    /// Set for a request that is made while this other run is paused. That run's frames are held.
    UnfinishedRun* paused = nullptr;
    CallRecorder* recorder = nullptr;
    /// Gets each display as it comes, and whether it shows the cell's own value.
    std::function<void(const Value&, bool)> on_display = {};
    /// Gets each `variables` frame of a kernel that saves or loads its own.
    std::function<Expected<void>(std::string_view)> on_variables = {};
    /// The guest's, for the results of tools.
    Libraries libraries = {};
    WatchedCall* watched = nullptr;
    /// Gets the CPU time of this stretch so far, every 20 ms or so.
    std::atomic<Duration>* cpu_so_far = nullptr;
  };

  explicit Call(Parts parts);

  /// These two answer calls from before this stretch, and come before `drive`.
  void refuse(std::uint32_t id, const Failure& failure);
  /// No frame is taken until it has its answer, so the guest cannot cut it off half done.
  void perform_approved(std::uint32_t id, Action action);
  /// These two do the same for a call whose frame is still held. It stays there until the call
  /// starts, so a host that dies before that leaves it to be asked about again.
  void refuse_held(std::uint32_t id, const Failure& failure);
  void approve_held(std::uint32_t id, Action action);

  CallEnd drive();

 private:
  bool is_over() const;
  void drive_until_over();
  /// Returns whether a frame was taken.
  bool step();
  bool takes_frames() const;
  /// The next frame, if one has come.
  std::optional<Frame> receive();
  Clock::time_point next_check() const;
  void sleep();
  void start_ready_task();
  /// Drives on a tool's thread, for as long as the guest asks for nothing but one blocking task
  /// after another. It leaves all else, such as the caller's callbacks, to the caller's thread.
  std::function<void()> next_blocking_task();

  // call_frames.cc has these.
  void take(Frame frame);
  Expected<void> dispatch(Frame frame);
  Expected<void> take_call(Frame frame);
  void take_output(const Frame& frame);
  /// For one more of the guest's values.
  std::uint64_t room() const;
  /// Whether earlier calls have left so many tools running that no other may start. It gives those
  /// that were cancelled just now a moment to return.
  bool is_full_of_stuck_tools() const;
  Expected<void> take_display(const Frame& frame);
  Expected<void> hold(Frame frame);
  void perform(std::uint32_t id, Action action, std::size_t bytes);
  void refuse_as_cancelled(std::uint32_t id);
  void send_answers();
  void record(const Effect* effect);

  // call_approvals.cc has these.
  void pause_for(std::uint32_t id, Pending pending);
  /// Lets the guest run on until it waits, and holds what it sends meanwhile.
  void hold_until_guest_waits();
  /// Adds to `gate` the held calls that need approval too.
  void add_waiting_calls(Gate& gate) const;
  /// Returns whether there was one, and room for it.
  bool start_approved_call();
  bool awaits_approved_call() const;
  void drop_held_call(std::uint32_t id);

  void check_limits();
  void stop(Stop why);
  /// Ends the guest, keeping the output that it has already sent.
  void kill(std::optional<Death> verdict = {});

  Parts parts_;
  Sandbox& sandbox_;
  CallRoom room_;
  OpenCalls open_;
  Output stdout_;
  Output stderr_;
  CallEnd end_;
  /// Why the channel is of no more use.
  std::optional<Error> broken_;
  /// The work for a request that has just been opened.
  std::function<void()> ready_task_;
  bool ready_task_blocks_ = false;
  /// Approved calls that have started, and those that have yet to.
  std::vector<std::uint32_t> approved_;
  std::deque<std::pair<std::uint32_t, Action>> approved_next_;
  bool forced_ = false;
  /// Of all displays as they were sent, and the footprint of those that are kept.
  std::uint64_t display_bytes_ = 0;
  std::uint64_t display_footprint_ = 0;
  std::uint64_t held_bytes_ = 0;

  Clock::time_point started_;
  Duration cpu_at_start_;
  /// The guest's own deadline; after a stop, the end of its grace.
  Clock::time_point deadline_;
  Clock::time_point next_cpu_check_;
  Clock::time_point next_poll_;
};

}  // namespace cloche
