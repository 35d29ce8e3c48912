#include "tiers/wasm/wasm_sandbox.h"

#include <algorithm>

#include "base/errors.h"
#include "tiers/wasm/patch.h"
#include "tiers/wasm/pool.h"
#include "tiers/wasm/repeated_cells.h"

namespace cloche::wasm {
namespace {

constexpr std::uint32_t kPingAfterReplay = 1;

Expected<void> queue_checkpoint(Channel& channel, const Checkpoint& checkpoint) {
  channel.queue(kLoad, 0, bytes_of(checkpoint.state));
  for (ByteReader reader(checkpoint.patches); !reader.rest().empty();) {
    const std::string_view start = reader.rest();
    while (!reader.rest().empty() && start.size() - reader.rest().size() < kControlChunk) {
      if (!read_patch(reader)) {
        return fail("its checkpoint is malformed");
      }
    }
    channel.queue(kPatches, 0, start.substr(0, start.size() - reader.rest().size()));
    // The worker starts on the first patches while the rest are queued.
    channel.flush();
  }
  return {};
}

/// A stored history may be a stranger's, so its frames may only be those that a guest takes.
Expected<void> queue_frames(Channel& channel, std::string_view frames) {
  for (ByteReader reader(frames); !reader.rest().empty();) {
    const auto header = reader.read<cloche_frame_header>();
    const auto payload = header ? reader.take(header->length) : std::nullopt;
    if (!payload || header->type < CLOCHE_FRAME_CONFIGURE || header->type > CLOCHE_FRAME_REPLY) {
      return fail("its journal is malformed");
    }
    channel.queue(header->type, header->id, *payload);
  }
  return {};
}

}  // namespace

WasmSandbox::WasmSandbox(std::unique_ptr<WorkerProcess> worker, History* history)
    : worker_(std::move(worker)), history_(history), progress_(worker_->first_progress()) {}

WasmSandbox::~WasmSandbox() {
  if (settled_) {
    // A cell that has come twice is likely to come again, and that would undo a reseed.
    return_worker(std::move(worker_), /*seeded=*/!was_prepared_);
  }
}

Expected<std::unique_ptr<WasmSandbox>> WasmSandbox::start(
    const Options& options, const WorkerSpec& spec, History* history,
    const std::optional<Unfinished>& unfinished) {
  for (bool first_try = true;; first_try = false) {
    std::unique_ptr<WasmSandbox> sandbox(new WasmSandbox(CLOCHE_TAKE(take_worker(spec)), history));
    sandbox->channel().set_max_payload(options.max_message);
    if (history == nullptr) {
      return sandbox;
    }
    // The journal starts with this one, unless a replay takes the guest back to its image.
    sandbox->worker_->queue_first_reseed();
    history->guest_id = spec.guest_id;
    if (!history->checkpoint && history->frames.size() <= sizeof(cloche_frame_header)) {
      history->restart(nullptr);
      history->add_frame(CLOCHE_FRAME_RESEED, 0, {});
      return sandbox;
    }
    const Duration patience =
        std::chrono::seconds(30) + 10 * std::min(history->replay_time, 10 * options.timeout);
    const auto replayed = sandbox->replay(unfinished, patience);
    if (replayed) {
      return sandbox;
    }
    // What killed the session's last worker may have been killing the pool's just then.
    if (replayed.error().system_code != EPIPE || !first_try) {
      return fail("cannot bring the session back: ", replayed.error().message);
    }
  }
}

Expected<void> WasmSandbox::replay(const std::optional<Unfinished>& unfinished, Duration patience) {
  settled_ = false;
  channel().queue(kReset, 0, {});
  if (history_->checkpoint) {
    CLOCHE_TRY(queue_checkpoint(channel(), *history_->checkpoint));
  }
  const std::optional<std::uint64_t> fuel = unfinished ? unfinished->budget.fuel : std::nullopt;
  worker_->queue_budget({fuel.value_or(UINT64_MAX), 0, 1}, /*same_call=*/false);
  for (std::size_t at = 0; at < history_->events.size(); at += kControlChunk) {
    channel().queue(kReplay, 0, std::string_view(history_->events).substr(at, kControlChunk));
  }
  CLOCHE_TRY(queue_frames(channel(), history_->frames));

  const Clock::time_point deadline = Clock::now() + patience;
  if (unfinished) {
    CLOCHE_TRY(worker_->await(kReplayed, deadline));
    call_id_ = unfinished->id;
    set_frozen(true);
    return {};
  }
  channel().queue(kPing, kPingAfterReplay, {});
  // The last call that is replayed ends as if it were live, with a kReplayed and a kIdle.
  for (int frames = 0; frames < 3; ++frames) {
    Frame frame = CLOCHE_TAKE(worker_->receive(deadline));
    if (frame.type == kIdle && frame.id == kPingAfterReplay) {
      return take_tier_frame(frame);
    }
    if (frame.type != kIdle && frame.type != kReplayed) {
      break;
    }
  }
  return fail("its journal does not match what the guest does");
}

void WasmSandbox::prepare_if_repeated(const Value& run, const CallBudget& budget) {
  // Fuel must count the compiler each time, and only our own guests know the frame.
  if (metered() || worker_->spec().reuse != Reuse::kInstance) {
    return;
  }
  if (const auto request = preparation_for(run)) {
    worker_->queue_preparation(*request, budget.backstop);
    was_prepared_ = true;
  }
}

void WasmSandbox::note_frame(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  worker_->queue_first_reseed();
  if (history_ != nullptr) {
    history_->add_frame(type, id, payload);
  }
}

void WasmSandbox::send(std::uint32_t type, std::uint32_t id, std::string_view payload) {
  note_frame(type, id, payload);
  channel().queue(type, id, payload);
}

void WasmSandbox::send_owned(std::uint32_t type, std::uint32_t id, std::string payload) {
  note_frame(type, id, payload);
  channel().queue_owned(type, id, std::move(payload));
}

void WasmSandbox::begin_call(std::uint32_t id, const CallBudget& budget) {
  const bool same_call = std::exchange(call_id_, id) == id;
  if (!same_call) {
    settled_ = false;
    progress_.fuel_used = 0;
    progress_.memory_refused = 0;
  }
  worker_->queue_budget(
      {budget.fuel.value_or(UINT64_MAX), budget.backstop.count(), history_ != nullptr ? 1U : 0U},
      same_call);
}

Expected<void> WasmSandbox::take_tier_frame(Frame& frame) {
  if (frame.type == kDied) {
    worker_->note_last_words(frame);
    return Error{"the worker died", EPIPE};
  }
  ByteReader reader(frame.payload);
  const auto progress = reader.read<Progress>();
  if (!progress || (frame.type != kProgress && frame.type != kIdle)) {
    return fail("the worker sent a frame of type ", frame.type, " out of turn");
  }
  progress_ = *progress;
  settled_ = settled_ || frame.type == kIdle;
  if (history_ != nullptr) {
    history_->add_events(reader.rest());
  }
  return {};
}

void WasmSandbox::interrupt(std::uint32_t /*id*/) {
  // The signal lands at an instruction that no journal can name.
  if (history_ != nullptr) {
    history_->complete = false;
  }
  worker_->interrupt();
}

Death WasmSandbox::kill() {
  settled_ = false;
  Death death = worker_->kill();
  if (death.status == Status::kCrashed && progress_.memory_refused != 0) {
    death.status = Status::kOutOfMemory;
  }
  return death;
}

void WasmSandbox::fill_usage(Usage& usage) {
  usage.peak_memory_bytes = progress_.writable_bytes;
  if (settled_) {
    usage.cpu_ms = std::clamp(static_cast<double>(progress_.cpu_used_ns) / 1e6, 0.0, usage.wall_ms);
  }
  if (metered()) {
    usage.fuel = progress_.fuel_used;
  }
}

Duration WasmSandbox::checkpoint_cost() const {
  // Comparing, sending and storing run at about a byte a nanosecond.
  return Duration(std::min(progress_.private_bytes, worker_->spec().memory_limit));
}

Expected<void> WasmSandbox::checkpoint() {
  auto taken = worker_->checkpoint(progress_.private_bytes);
  if (!taken) {
    kill();
    return taken.error();
  }
  history_->restart(std::make_shared<Checkpoint>(*std::move(taken)));
  return {};
}

}  // namespace cloche::wasm
