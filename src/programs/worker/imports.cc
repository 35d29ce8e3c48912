// All that a guest can ask of its worker.
#include <algorithm>
#include <utility>

#include "programs/worker/interrupts.h"
#include "programs/worker/link.h"
#include "programs/worker/worker.h"

namespace cloche::wasm {
namespace {

constexpr std::string_view kModule = "cloche";
/// What a fiber counts for its instance, beside its stack.
constexpr std::uint64_t kUsualInstanceBytes = 256 << 10;
/// A module with many functions has larger instances, of which little is ever touched. The kernel's
/// limit on the worker counts all of them, and has this much room to spare.
constexpr std::uint64_t kUncountedInstanceBytes = 32 << 20;
constexpr std::int64_t kLongestWaitNs = std::int64_t{365} * 24 * 3600 * 1'000'000'000;

using Linker = Owned<wasmtime_linker_t, wasmtime_linker_delete>;
using FunctionType = Owned<wasm_functype_t, wasm_functype_delete>;

template <typename... Types>
wasm_valtype_vec_t types_of() {
  const std::array<wasm_valtype_t*, sizeof...(Types)> types{
      wasm_valtype_new(sizeof(Types) == 8 ? WASM_I64 : WASM_I32)...};
  wasm_valtype_vec_t vector;
  wasm_valtype_vec_new(&vector, types.size(), types.data());
  return vector;
}

template <typename Result, typename... Arguments>
FunctionType type_of() {
  wasm_valtype_vec_t arguments = types_of<Arguments...>();
  wasm_valtype_vec_t results;
  if constexpr (std::is_void_v<Result>) {
    results = types_of<>();
  } else {
    results = types_of<Result>();
  }
  return FunctionType(wasm_functype_new(&arguments, &results));
}

/// Defines `Method` as an import. Its wasm type comes from its C++ type, so the two cannot differ.
template <auto Method>
struct Import;

template <typename Result, typename... Arguments, Result (Worker::*Method)(Arguments...)>
struct Import<Method> {
  static void define(const Linker& linker, std::string_view name, Worker* worker) {
    check(wasmtime_linker_define_func_unchecked(
        linker.get(), kModule.data(), kModule.size(), name.data(), name.size(),
        type_of<Result, Arguments...>().get(), callback, worker, nullptr));
  }

  static wasm_trap_t* callback(void* worker, wasmtime_caller_t* /*caller*/,
                               wasmtime_val_raw_t* values, std::size_t /*count*/) {
    const auto invoke = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return (static_cast<Worker*>(worker)->*Method)(static_cast<Arguments>(
          sizeof(Arguments) == 8 ? values[Index].i64 : values[Index].i32)...);
    };
    if constexpr (std::is_void_v<Result>) {
      invoke(std::index_sequence_for<Arguments...>{});
    } else {
      values[0].i64 = invoke(std::index_sequence_for<Arguments...>{});
    }
    return nullptr;
  }
};

void yield_once(void* running, wasmtime_caller_t* /*caller*/, const wasmtime_val_t* /*arguments*/,
                std::size_t /*count*/, wasmtime_val_t* /*results*/, std::size_t /*result_count*/,
                wasm_trap_t** /*trap*/, wasmtime_async_continuation_t* continuation) {
  (*static_cast<Instance**>(running))->note_yield();
  *continuation = {
      .callback = [](void* polled) { return std::exchange(*static_cast<bool*>(polled), true); },
      .env = new bool(false),
      .finalizer = [](void* polled) { delete static_cast<bool*>(polled); },
  };
}

wasm_trap_t* yield_outside_fiber(void* /*context*/, wasmtime_caller_t* /*caller*/,
                                 wasmtime_val_raw_t* /*values*/, std::size_t /*count*/) {
  link::die("the guest yielded outside a fiber");
}

/// Guests' monotonic clocks count from here, so that they run on across hosts and reboots.
std::int64_t since_2026() {
  return read_clock(CLOCK_REALTIME) - std::int64_t{1'767'225'600} * 1'000'000'000;
}

}  // namespace

InstancePre Worker::link_imports(const wasmtime_module_t* module, Instance::Kind kind) {
  const Linker linker(wasmtime_linker_new(engine_.get()));
  Import<&Worker::clock>::define(linker, "clock", this);
  Import<&Worker::entropy>::define(linker, "entropy", this);
  Import<&Worker::send>::define(linker, "send", this);
  Import<&Worker::wait>::define(linker, "wait", this);
  Import<&Worker::receive>::define(linker, "receive", this);
  Import<&Worker::fiber_run>::define(linker, "fiber_run", this);

  constexpr std::string_view kYield = "fiber_yield";
  const FunctionType type = type_of<void>();
  check(kind == Instance::Kind::kFiber
            ? wasmtime_linker_define_async_func(linker.get(), kModule.data(), kModule.size(),
                                                kYield.data(), kYield.size(), type.get(),
                                                yield_once, static_cast<void*>(&running_), nullptr)
            : wasmtime_linker_define_func_unchecked(linker.get(), kModule.data(), kModule.size(),
                                                    kYield.data(), kYield.size(), type.get(),
                                                    yield_outside_fiber, nullptr, nullptr));

  wasmtime_instance_pre_t* pre = nullptr;
  check(wasmtime_linker_instantiate_pre(linker.get(), module, &pre));
  return InstancePre(pre);
}

std::int64_t Worker::clock(std::uint32_t which) {
  if (repeatable_) {
    return repeatable_->clock(which);
  }
  relieve_journal();
  if (which == CLOCHE_CLOCK_REALTIME) {
    return journal_.number(Event::kRealtime, [] { return read_clock(CLOCK_REALTIME); });
  }
  const bool monotonic = which == CLOCHE_CLOCK_MONOTONIC;
  SteadyClock& steady = monotonic ? monotonic_ : cpu_;
  const std::int64_t reading = journal_.number(
      monotonic ? Event::kMonotonic : Event::kCpuTime,
      [&] { return steady.read(monotonic ? since_2026 : +[] { return std::int64_t{0}; }); });
  steady.note(reading);
  return reading;
}

void Worker::entropy(std::uint32_t address, std::uint32_t length) {
  if (repeatable_) {
    repeatable_->fill(memory_.writable(address, length));
    return;
  }
  constexpr std::size_t kPiece = 4096;
  for (std::span<char> rest = memory_.writable(address, length); !rest.empty();) {
    relieve_journal();
    const std::size_t size = std::min(rest.size(), kPiece);
    journal_.entropy(rest.first(size));
    rest = rest.subspan(size);
  }
}

void Worker::send(std::uint32_t type, std::uint32_t id, std::uint32_t address,
                  std::uint32_t length) {
  const std::string_view payload = memory_.readable(address, length);
  if (type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
    link::die("the guest sent a frame that only its worker may send");
  }
  if (preparing_) {
    preparing_->is_spoilt = true;
    return;
  }
  // The host has seen these frames before.
  const bool replayed = journal_.replaying();
  // A journal ends at one of these two, so that no replay repeats what the host has acted on.
  if (type == CLOCHE_FRAME_CALL || type == CLOCHE_FRAME_RESULT) {
    const std::int64_t check_value = (type + id * 31 + length * 961) & 0x3FFFU;
    if (journal_.number(Event::kSent, [&] { return check_value; }) != check_value) {
      diverged();
    }
    if (!replayed) {
      report(kProgress);
    } else if (!journal_.replaying()) {
      start_budget();
      link::send(kReplayed, 0);
      link::flush();
    }
  }
  if (replayed) {
    return;
  }
  if (type == CLOCHE_FRAME_STDOUT || type == CLOCHE_FRAME_STDERR) {
    link::send_output(type, payload);
    return;
  }
  link::send(type, id, {payload});
  // A result is about to be followed by kIdle or by a wait, and both flush.
  if (type != CLOCHE_FRAME_RESULT) {
    link::flush();
  }
}

cloche_wait_outcome Worker::wait_for_host(std::int64_t timeout_ns) {
  // An interrupt that has come already is for the call that this frame starts.
  if (just_entered_) {
    return CLOCHE_WAIT_FRAME;
  }
  link::flush();
  const Clock::time_point deadline =
      timeout_ns < 0
          ? Clock::time_point::max()
          : Clock::now() + std::chrono::nanoseconds(std::min(timeout_ns, kLongestWaitNs));
  for (;;) {
    if (interrupts::take_for_wait()) {
      return CLOCHE_WAIT_INTERRUPTED;
    }
    const auto header = link::peek(deadline);
    if (!header) {
      if (Clock::now() >= deadline) {
        return CLOCHE_WAIT_TIMEOUT;
      }
    } else if (header->type == kBudget) {
      take_budget(*header);
    } else {
      // The host cancels open calls just after it interrupts, and the guest is to see that order.
      return interrupts::take_for_wait() ? CLOCHE_WAIT_INTERRUPTED : CLOCHE_WAIT_FRAME;
    }
  }
}

std::uint32_t Worker::wait(std::int64_t timeout_ns, std::uint32_t header_address) {
  if (preparing_) {
    if (!std::exchange(just_entered_, false)) {
      preparing_->is_spoilt = true;
      return CLOCHE_WAIT_TIMEOUT;
    }
    const cloche_frame_header header{static_cast<std::uint32_t>(preparing_->payload.size()),
                                     CLOCHE_FRAME_PREPARE, 0};
    bytes_of(header).copy(memory_.writable(header_address, sizeof header).data(), sizeof header);
    return CLOCHE_WAIT_FRAME;
  }
  relieve_journal();
  if (announced_) {
    link::die("the guest left a frame half taken");
  }
  const auto outcome = journal_.number(Event::kWait, [&] { return wait_for_host(timeout_ns); });
  just_entered_ = false;
  if (outcome == CLOCHE_WAIT_FRAME) {
    while (!(announced_ = link::peek())) {
    }
    if (announced_->type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
      diverged();
    }
    std::ranges::copy(bytes_of(*announced_),
                      memory_.writable(header_address, sizeof *announced_).begin());
  }
  return static_cast<std::uint32_t>(outcome);
}

void Worker::receive(std::uint32_t address, std::uint32_t capacity) {
  if (preparing_) {
    const std::string_view part = preparing_->payload.substr(0, capacity);
    part.copy(memory_.writable(address, part.size()).data(), part.size());
    return;
  }
  if (!announced_) {
    link::die("the guest took a frame that was not there");
  }
  link::take_payload(memory_.writable(address, std::min(capacity, announced_->length)));
  announced_.reset();
}

std::uint32_t Worker::fiber_run(std::uint32_t slot) {
  if (running_ != main_.get() || slot >= CLOCHE_MAX_FIBERS) {
    link::die("the guest ran a fiber that it may not");
  }
  if (!fibers_.contains(slot)) {
    if (!grant(memory_.size(), fibers_.size() + 1)) {
      return CLOCHE_FIBER_REFUSED;
    }
    fibers_[slot] =
        std::make_unique<Instance>(engine_.get(), fiber_pre_, Instance::Kind::kFiber, metered_);
  }
  Instance& fiber = *fibers_[slot];
  const auto switch_to = [&](Instance& next) {
    next.see_memory(memory_.size());
    next.set_fuel(running_->fuel());
    running_ = &next;
  };
  switch_to(fiber);
  const bool finished = fiber.run_fiber(slot);
  switch_to(*main_);
  if (finished) {
    fibers_.erase(slot);
  }
  return finished ? CLOCHE_FIBER_FINISHED : CLOCHE_FIBER_YIELDED;
}

bool Worker::grant(std::uint64_t size, std::size_t fibers) {
  relieve_journal();
  const std::uint64_t instances = fibers * instance_bytes_;
  const std::uint64_t counted = std::max(fibers * kUsualInstanceBytes,
                                         instances - std::min(instances, kUncountedInstanceBytes));
  const bool fits = memory_.fits(size, (fibers * CLOCHE_FIBER_NATIVE_STACK_BYTES) + counted);
  const bool granted = journal_.number(Event::kGranted, [&] { return fits; }) != 0;
  if (granted && !fits) {
    link::die("the session holds more memory than the limit allows", Ending::kOutOfMemory);
  }
  memory_refused_ = memory_refused_ || !granted;
  // If the guest now crashes or is killed, the host is to know its size, and if it lacked memory.
  if ((!granted || memory_.size() > reported_size_ / 8 * 9) && in_call_ && !journal_.replaying()) {
    report(kProgress);
    link::flush();
  }
  return granted;
}

void Worker::relieve_journal() {
  if (journal_.unsent().size() >= kControlChunk) {
    report(kProgress);
  }
}

}  // namespace cloche::wasm
