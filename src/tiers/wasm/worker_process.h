#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>

#include "base/process.h"
#include "tiers/sandbox.h"
#include "tiers/wasm/control.h"
#include "wire/channel.h"

namespace cloche::wasm {

/// What a worker is started with, and keeps for life.
struct WorkerSpec {
  std::string guest_id;
  std::string image;
  /// The precompiled module.
  std::string code;
  bool metered = false;
  std::uint64_t memory_limit = 0;
  Reuse reuse = Reuse::kWorker;
  /// If `image` is a layer, the image that has its read-only files.
  std::string base;
  /// For the build: the clocks and the entropy give the same readings in every run. Never metered.
  bool repeatable = false;
  /// A worker that one tenant's code has run in is never given to another's.
  std::string tenant = {};

  bool operator==(const WorkerSpec&) const = default;
};

/// A guest between calls.
struct Checkpoint {
  MachineState state{};
  std::string patches;
};

/// The host's handle on one worker process. Nothing that the worker says is trusted.
class WorkerProcess {
 public:
  /// Returns once the worker is confined and ready.
  static Expected<std::unique_ptr<WorkerProcess>> start(const std::string& program,
                                                        WorkerSpec spec);

  const WorkerSpec& spec() const { return spec_; }
  /// What it reported when it held nothing but its image.
  const Progress& first_progress() const { return first_progress_; }
  Channel& channel() { return channel_; }

  /// The next frame. If the worker has died, an error that says how, with code EPIPE if it
  /// gave no reason itself.
  Expected<Frame> receive(Clock::time_point deadline);
  /// The next frame of this type. Only kProgress frames may come before it.
  Expected<Frame> await(ControlFrame type, Clock::time_point deadline);
  bool has_ended() const { return process_.has_ended(); }
  /// Between calls: false if the worker has died or has spoken out of turn.
  bool is_quiet();

  /// Queues a budget under a new serial, or under the present one if the same call goes on.
  void queue_budget(const Budget& budget, bool same_call);
  /// Signals the call that has the present serial.
  void interrupt();
  void set_frozen(bool frozen);
  /// Whether it is blocked in a system call. Nothing if /proc does not say.
  std::optional<bool> is_asleep() const;
  Expected<Checkpoint> checkpoint();
  Duration cpu_time();

  /// Takes a kDied frame.
  void note_last_words(const Frame& frame);
  Death kill();

 private:
  WorkerProcess(WorkerSpec spec, Process process, Fd socket);
  void signal(int number, int value);

  WorkerSpec spec_;
  Process process_;
  Channel channel_;
  Progress first_progress_{};
  clockid_t cpu_clock_ = 0;
  Duration cpu_time_{};
  std::uint32_t serial_ = 0;
  std::optional<Death> death_;
};

}  // namespace cloche::wasm
