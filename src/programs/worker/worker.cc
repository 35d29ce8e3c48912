#include "programs/worker/worker.h"

#include <malloc.h>
#include <sys/time.h>

#include <algorithm>

#include "programs/worker/interrupts.h"
#include "programs/worker/link.h"
#include "tiers/wasm/uncounted.h"

namespace cloche::wasm {
namespace {

template <typename T>
T take_struct() {
  T object{};
  link::take_payload({reinterpret_cast<char*>(&object), sizeof object});
  return object;
}

std::string take_bytes(const cloche_frame_header& header) {
  std::string bytes(header.length, '\0');
  link::take_payload(bytes);
  return bytes;
}

std::uint64_t heap_in_use() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace

Worker::Worker(Memory& memory, const char* code_path, bool metered, Reuse reuse,
               const Mapping& stack)
    : memory_(memory),
      stack_(stack),
      metered_(metered),
      reuse_(reuse),
      shared_{memory, [this](std::uint64_t size) { return grant(size, fibers_.size()); }} {
  wasm_config_t* config = new_engine_config(metered);
  set_allocators(config, shared_);
  engine_.reset(wasm_engine_new_with_config(config));

  wasmtime_module_t* loaded = nullptr;
  check(wasmtime_module_deserialize_file(engine_.get(), code_path, &loaded));
  const Owned<wasmtime_module_t, wasmtime_module_delete> module(loaded);
  main_pre_ = link_imports(module.get(), Instance::Kind::kMain);
  fiber_pre_ = link_imports(module.get(), Instance::Kind::kFiber);
}

void Worker::serve() {
  // Wasmtime does not say how large an instance is. Rounded, it is the same in every worker.
  const std::uint64_t before = heap_in_use();
  reset();
  instance_bytes_ =
      (std::max(heap_in_use(), before) - before + kWasmPage - 1) / kWasmPage * kWasmPage;
  if (!memory_.image().booted()) {
    main_->call("_initialize");
  }
  report(kIdle);
  for (;;) {
    link::flush();
    const auto header = link::peek();
    if (!header) {
      continue;
    }
    if (header->type >= CLOCHE_FRAME_FIRST_TIER_TYPE) {
      serve_control(*header);
    } else if (header->type == CLOCHE_FRAME_REPLY) {
      // Its call is over. Between calls the guest must not run, for the host no longer watches it.
      link::take_payload({});
    } else if (header->type == CLOCHE_FRAME_PREPARE) {
      prepare(*header);
    } else {
      serve_guest(*header);
    }
  }
}

void Worker::serve_guest(const cloche_frame_header& header) {
  in_call_ = header.type != CLOCHE_FRAME_CONFIGURE && header.type != CLOCHE_FRAME_RESEED;
  main_->set_fuel(UINT64_MAX);
  if (in_call_ && !journal_.replaying()) {
    start_budget();
  }
  just_entered_ = true;
  is_at_image_ = false;
  main_->call("cloche_serve");
  interrupts::disarm();
  if (announced_) {
    link::die("the guest left a frame half taken");
  }
  if (std::exchange(in_call_, false) && !journal_.replaying()) {
    report(kIdle);
  }
}

void Worker::serve_control(const cloche_frame_header& header) {
  if (header.type == kBudget) {
    take_budget(header);
    return;
  }
  const std::string payload = take_bytes(header);
  switch (header.type) {
    case kReset:
      reset();
      break;
    case kCheckpoint:
      checkpoint();
      break;
    case kLoad:
      load(ByteReader(payload).read<MachineState>().value_or(MachineState{}));
      break;
    case kPatches:
      apply(payload);
      break;
    case kReplay:
      journal_.add_replay(payload);
      break;
    case kPing:
      if (journal_.replaying()) {
        diverged();
      }
      report(kIdle, header.id);
      break;
    default:
      link::die("the host sent a frame that the worker does not know");
  }
}

void Worker::prepare(const cloche_frame_header& header) {
  std::string payload = take_bytes(header);
  const std::string* patches = prepared_.find(payload);
  if (!is_at_image_) {
    reset();
  }
  if (patches != nullptr) {
    apply(*patches);
    return;
  }
  budget_.backstop_ns = std::int64_t{header.id} * 1'000'000;
  start_backstop();
  std::string made = serve_preparation(payload);
  prepared_.add(std::move(payload), std::move(made));
}

std::string Worker::serve_preparation(std::string_view payload) {
  preparing_ = {payload};
  just_entered_ = true;
  is_at_image_ = false;
  main_->call("cloche_serve");
  // The journal has each clock, piece of entropy, growth and thread that the guest has asked for.
  bool is_usable = !preparing_->is_spoilt && journal_.unsent().empty() &&
                   main_->stack_pointer() == first_stack_pointer_;
  preparing_.reset();
  std::string patches;
  memory_.for_each_change([&](const Patch& patch) {
    is_usable = is_usable && patches.size() < PreparedStates::kLargest;
    if (is_usable) {
      append_patch(patches, patch);
    }
  });
  if (!is_usable) {
    reset();
    return {};
  }
  return patches;
}

void Worker::apply(std::string_view patches) {
  is_at_image_ = false;
  for (ByteReader reader(patches); const auto patch = read_patch(reader);) {
    const std::span<char> to = memory_.writable(patch->address, patch->bytes.size());
    patch->bytes.copy(to.data(), to.size());
  }
}

void Worker::take_budget(const cloche_frame_header& header) {
  budget_ = take_struct<Budget>();
  serial_ = header.id;
  cpu_at_budget_ = read_clock(CLOCK_THREAD_CPUTIME_ID);
  journal_.set_recording(budget_.record != 0);
  start_backstop();
}

void Worker::start_budget() {
  running_->set_fuel(budget_.fuel);
  fuel_at_start_ = running_->fuel();
  memory_refused_ = false;
  link::begin_call();
  interrupts::arm(serial_);
}

void Worker::start_backstop() const {
  const std::int64_t microseconds = budget_.backstop_ns / 1000;
  const itimerval once{{}, {microseconds / std::micro::den, microseconds % std::micro::den}};
  ::setitimer(ITIMER_PROF, &once, nullptr);
}

void Worker::reset() {
  budget_ = {UINT64_MAX, 0, 0};
  start_backstop();
  fibers_.clear();
  // An instance's memory cannot shrink, and a corrupted guest may have moved its stack pointer.
  if (main_ && (reuse_ != Reuse::kInstance || memory_.size() != memory_.image().memory_size ||
                main_->stack_pointer() != first_stack_pointer_)) {
    main_.reset();
  }
  if (running_ != nullptr) {
    memory_.reset();
    // Only a session of some length can have used much of the stack.
    constexpr std::size_t kKeptStack = 256 << 10;
    if (Clock::now() - session_start_ > std::chrono::milliseconds(2) &&
        !stack_.discard(0, stack_.size() - kKeptStack)) {
      link::die("cannot discard the stack");
    }
  }
  if (!main_) {
    main_ = std::make_unique<Instance>(engine_.get(), main_pre_, Instance::Kind::kMain, metered_);
    first_stack_pointer_ = reuse_ == Reuse::kInstance ? main_->stack_pointer() : 0;
  }
  running_ = main_.get();
  is_at_image_ = true;
  journal_.restart();
  // The host sends the first frames of a session before it says whether it wants a journal.
  journal_.set_recording(true);
  monotonic_.restart(0);
  cpu_.restart(0);
  session_start_ = Clock::now();
}

void Worker::load(const MachineState& state) {
  if (state.memory_size < memory_.size() || state.memory_size % kWasmPage != 0) {
    link::die("the checkpoint does not match its image");
  }
  if (!memory_.fits(state.memory_size, 0)) {
    link::die("the session holds more memory than the limit allows", Ending::kOutOfMemory);
  }
  is_at_image_ = false;
  memory_.grow(state.memory_size);
  main_->see_memory(state.memory_size);
  monotonic_.restart(state.monotonic_ns);
  cpu_.restart(state.cpu_ns);
}

void Worker::checkpoint() {
  if (!fibers_.empty()) {
    link::die("a checkpoint cannot hold the stacks of threads");
  }
  std::string patches;
  const auto send_patches = [&] {
    link::send(kPatches, 0, {patches});
    patches.clear();
  };
  memory_.for_each_change([&](const Patch& patch) {
    append_patch(patches, patch);
    if (patches.size() >= kControlChunk) {
      send_patches();
    }
  });
  if (!patches.empty()) {
    send_patches();
  }
  journal_.restart();
  report(kIdle);
}

void Worker::report(ControlFrame type, std::uint32_t id) {
  const ImageHeader& image = memory_.image();
  const std::uint64_t linked_data = std::max(image.uncounted(), kUncountedImage) - kUncountedImage;
  const Progress progress{
      .state = {memory_.size(), monotonic_.latest(), cpu_.latest()},
      .writable_bytes = memory_.size() - image.read_only_size - linked_data,
      .private_bytes = memory_.private_bytes(),
      .fuel_used = fuel_at_start_ - std::min(fuel_at_start_, running_->fuel()),
      .cpu_used_ns = type == kIdle ? read_clock(CLOCK_THREAD_CPUTIME_ID) - cpu_at_budget_ : 0,
      .live_fibers = fibers_.size(),
      .memory_refused = memory_refused_ ? 1U : 0U,
  };
  link::send(type, id, {bytes_of(progress), journal_.unsent()});
  journal_.mark_sent();
  reported_size_ = memory_.size();
}

}  // namespace cloche::wasm
