#include "tiers/wasm/worker_process.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/large_buffers.h"
#include "tiers/wasm/image.h"
#include "wire/bytes.h"

namespace cloche::wasm {
namespace {

constexpr auto kStartTime = std::chrono::seconds(60);
constexpr auto kCheckpointTime = std::chrono::seconds(120);
/// Until a session sets its own.
constexpr std::uint64_t kFirstFrameLimit = 1 << 20;

}  // namespace

WorkerProcess::WorkerProcess(WorkerSpec spec, Process process, Fd socket)
    : spec_(std::move(spec)),
      process_(std::move(process)),
      channel_(std::move(socket), kFirstFrameLimit) {}

Expected<std::unique_ptr<WorkerProcess>> WorkerProcess::start(const std::string& program,
                                                              WorkerSpec spec) {
  auto [ours, theirs] = CLOCHE_TAKE(socket_pair());
  const char* unmetered = spec.repeatable ? "repeatable" : "plain";
  std::vector<std::string> arguments{program,
                                     spec.image,
                                     spec.code,
                                     spec.metered ? "metered" : unmetered,
                                     cat(spec.memory_limit),
                                     cat(static_cast<int>(spec.reuse)),
                                     spec.guest_id};
  if (!spec.base.empty()) {
    arguments.push_back(spec.base);
  }
  static_assert(kChannelFd == 3);
  Process process = CLOCHE_TAKE(Process::start({
      .arguments = std::move(arguments),
      .descriptors = {-1, -1, -1, theirs.get()},
      .new_session = false,
  }));
  theirs.reset();
  std::unique_ptr<WorkerProcess> worker(
      new WorkerProcess(std::move(spec), std::move(process), std::move(ours)));
  const int code = ::clock_getcpuclockid(worker->process_.pid(), &worker->cpu_clock_);
  const Frame ready = CLOCHE_TAKE(worker->await(kIdle, Clock::now() + kStartTime));
  worker->first_progress_ = ByteReader(ready.payload).read<Progress>().value_or(Progress{});
  if (code != 0) {
    return system_error(code, "cannot read the worker's CPU clock");
  }
  return worker;
}

Expected<Frame> WorkerProcess::receive(Clock::time_point deadline) {
  auto frame = channel_.receive_until(deadline);
  if (frame && frame->type == kDied) {
    note_last_words(*frame);
    return fail(kill().message);
  }
  if (!frame && frame.error().system_code == EPIPE) {
    return Error{kill().message, EPIPE};
  }
  return frame;
}

Expected<Frame> WorkerProcess::await(ControlFrame type, Clock::time_point deadline) {
  while (Clock::now() < deadline) {
    Frame frame = CLOCHE_TAKE(receive(deadline));
    if (frame.type == type) {
      return frame;
    }
    if (frame.type != kProgress) {
      return fail("the worker sent a frame of type ", frame.type, " out of turn");
    }
  }
  return fail("the worker did not answer in time");
}

bool WorkerProcess::is_quiet() {
  const auto frame = channel_.receive();
  return frame && !*frame;
}

void WorkerProcess::queue_reset() {
  channel_.queue(kReset, 0, {});
  is_seeded_ = false;
}

void WorkerProcess::queue_preparation(std::string_view request, Duration backstop) {
  const std::int64_t milliseconds = std::chrono::ceil<std::chrono::milliseconds>(backstop).count();
  channel_.queue(CLOCHE_FRAME_PREPARE, std::clamp<std::int64_t>(milliseconds, 1, UINT32_MAX),
                 request);
  is_seeded_ = false;
}

void WorkerProcess::queue_first_reseed() {
  if (!std::exchange(is_seeded_, true)) {
    channel_.queue(CLOCHE_FRAME_RESEED, 0, {});
  }
}

void WorkerProcess::queue_budget(const Budget& budget, bool same_call) {
  channel_.queue(kBudget, same_call ? serial_ : ++serial_, bytes_of(budget));
}

void WorkerProcess::signal(int number, int value) {
  if (process_.pid() > 0) {
    ::sigqueue(process_.pid(), number, {.sival_int = value});
  }
}

void WorkerProcess::interrupt() { signal(SIGUSR1, static_cast<int>(serial_)); }

void WorkerProcess::set_frozen(bool frozen) { signal(frozen ? SIGSTOP : SIGCONT, 0); }

std::optional<bool> WorkerProcess::is_asleep() const {
  const auto status = read_file(cat("/proc/", process_.pid(), "/stat"), 4096);
  return status ? std::optional(status->substr(status->rfind(')') + 1).starts_with(" S"))
                : std::nullopt;
}

Expected<Checkpoint> WorkerProcess::checkpoint(std::uint64_t private_bytes) {
  const Clock::time_point deadline = Clock::now() + kCheckpointTime;
  // The patches' own headers add at most an eighth.
  const std::uint64_t most_bytes = (spec_.memory_limit + kLargestImage) / 8 * 9;
  queue_budget({.record = 1}, /*same_call=*/true);
  channel_.queue(kCheckpoint, 0, {});
  Checkpoint taken;
  const std::size_t room = std::min(most_bytes, private_bytes + (private_bytes / 8));
  for (;;) {
    const Frame frame = CLOCHE_TAKE(receive(deadline));
    if (const auto progress = ByteReader(frame.payload).read<Progress>();
        frame.type == kIdle && progress) {
      taken.state = progress->state;
      // Large room that was never written to takes no memory, and is not worth a copy.
      if (const std::size_t size = taken.patches.size();
          size < 4 * kLargeBuffer || size < room / 2) {
        taken.patches.shrink_to_fit();
      }
      return taken;
    }
    if (frame.type != kPatches || frame.payload.empty() ||
        taken.patches.size() + frame.payload.size() > most_bytes) {
      return fail("the worker sent a bad checkpoint");
    }
    if (taken.patches.size() >= kLargeBuffer / 4 && taken.patches.capacity() < room) {
      reserve_large(taken.patches, room);
    }
    taken.patches += frame.payload;
  }
}

Duration WorkerProcess::cpu_time() {
  if (timespec used{}; process_.pid() > 0 && ::clock_gettime(cpu_clock_, &used) == 0) {
    cpu_time_ = std::chrono::seconds(used.tv_sec) + Duration(used.tv_nsec);
  }
  return cpu_time_;
}

void WorkerProcess::note_last_words(const Frame& frame) {
  constexpr std::size_t kLongestMessage = 1000;
  Death death{.message = printable(std::string_view(frame.payload).substr(0, kLongestMessage))};
  if (frame.id == static_cast<std::uint32_t>(Ending::kOutOfFuel)) {
    death.status = Status::kOutOfFuel;
  } else if (frame.id == static_cast<std::uint32_t>(Ending::kOutOfMemory)) {
    death.status = Status::kOutOfMemory;
  }
  death_ = death_.value_or(death);
}

Death WorkerProcess::kill() {
  cpu_time();
  const int status = process_.kill();
  const bool backstop = WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF;
  death_ = death_.value_or(Death{backstop ? Status::kTimeout : Status::kCrashed,
                                 "the worker " + describe_wait_status(status)});
  return *death_;
}

}  // namespace cloche::wasm
