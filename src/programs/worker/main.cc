// cloche-worker IMAGE CODE (plain | metered | repeatable) MEMORY_LIMIT REUSE GUEST_ID [BASE]
//
// The process that holds one wasm guest. It loads what it needs, confines itself, and only then
// runs guest code or reads from the host.
#include <malloc.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/large_buffers.h"
#include "confine/worker_wall.h"
#include "programs/worker/interrupts.h"
#include "programs/worker/link.h"
#include "programs/worker/worker.h"

namespace cloche::wasm {
namespace {

/// Room on the stack for the worker's own frames, above and below the guest's.
constexpr std::size_t kHostStack = 1 << 20;
/// Writable mappings beside the guest's memory, few of whose pages are ever touched.
constexpr std::uint64_t kUncountedMappings = 84 << 20;

/// Each reset frees and makes an instance, which should not go to the kernel and back.
constexpr int kKeptHeap = 2 << 20;

char** program_arguments = nullptr;
const Mapping* own_stack = nullptr;
Memory* guest_memory = nullptr;
struct sigaction wasmtime_action;

void on_fatal_fault(int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
  link::die("the interpreter crashed (a thread's stack overflowed, or memory was misused)");
}

void on_fault(int signal, siginfo_t* info, void* context) {
  if (!guest_memory->take_fault(info->si_addr)) {
    wasmtime_action.sa_sigaction(signal, info, context);
  }
}

void handle_faults(void (*handler)(int, siginfo_t*, void*), struct sigaction* previous) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  // Wasmtime leaves its handler by a jump, which would leave a blocked signal blocked.
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;
  ::sigaction(SIGSEGV, &action, previous);
}

void keep_heap(int bytes) {
  ::mallopt(M_MMAP_THRESHOLD, bytes);
  ::mallopt(M_TRIM_THRESHOLD, bytes);
}

/// Wasmtime unpacks tables of all of a module's functions, which are megabytes for a guest with
/// libraries. In huge pages they take a few faults in place of a thousand.
void put_heap_in_huge_pages() {
  constexpr int kRoom = 8 << 20;
  keep_heap(2 * kRoom);
  void* room = std::malloc(kRoom);
  const std::size_t before_first = prefer_huge_pages({static_cast<char*>(room), kRoom});
  // A block shrinks in place. What stays of it keeps all later ones out of the small pages.
  static void* volatile filler = nullptr;
  filler = std::realloc(room, std::max<std::size_t>(before_first, 1));
  static_cast<void>(filler);
}

[[noreturn]] void run() {
  const bool metered = std::string_view(program_arguments[3]) == "metered";
  const std::uint64_t limit = std::strtoull(program_arguments[4], nullptr, 10);
  const auto reuse = static_cast<Reuse>(std::strtoul(program_arguments[5], nullptr, 10));

  auto memory =
      Memory::open(program_arguments[1], program_arguments[7], limit, reuse != Reuse::kNothing);
  if (!memory) {
    link::die(memory.error().message);
  }
  if (memory->image().name() != program_arguments[6]) {
    link::die("Cloche's files have changed since this program started; start it again");
  }
  guest_memory = &*memory;
  link::start();
  interrupts::start(*memory);

  // A fault goes to the tracking of pages, then to Wasmtime, and last to the handler before it.
  handle_faults(on_fatal_fault, nullptr);
  // Workers that last would each hold the unused rest of a huge page.
  if (reuse == Reuse::kNothing) {
    put_heap_in_huge_pages();
  }
  Worker worker(*memory, program_arguments[2], metered, reuse, *own_stack);
  keep_heap(kKeptHeap);
  handle_faults(on_fault, &wasmtime_action);
  if (std::string_view(program_arguments[3]) == "repeatable") {
    worker.make_repeatable();
  }

  const std::uint64_t most_data = limit + memory->image().uncounted() + kUncountedMappings;
  if (const auto confined = confine_worker(kChannelFd, most_data); !confined) {
    link::die(confined.error().message);
  }
  worker.serve();
}

}  // namespace
}  // namespace cloche::wasm

int main(int count, char** arguments) {
  using namespace cloche::wasm;
  if (count != 7 && count != 8) {
    std::fputs("cloche-worker is started by Cloche; run `cloche` instead.\n", stderr);
    return 2;
  }
  keep_heap(kKeptHeap);

  // Guests need more stack than `ulimit -s` may allow, so the worker moves to one of its own.
  const Mapping stack = map_stack(CLOCHE_NATIVE_STACK_BYTES + kHostStack);
  ucontext_t context;
  if (stack.base() == nullptr || ::getcontext(&context) != 0) {
    link::die("cannot make the worker's stack");
  }
  program_arguments = arguments;
  own_stack = &stack;
  context.uc_stack = {.ss_sp = stack.base(), .ss_flags = 0, .ss_size = stack.size()};
  context.uc_link = nullptr;
  ::makecontext(&context, run, 0);
  ::setcontext(&context);
  link::die("cannot move to the worker's stack");
}
