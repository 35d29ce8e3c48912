// Threads as fibers. Only the main thread may run a fiber, so its waits are the scheduler: it gives
// each thread that is ready a turn, in order of number, and then sleeps on the host.
#include <errno.h>
#include <stdlib.h>

#include "layer.h"

typedef struct {
  bool (*ready)(void* context);
  void* context;
  int64_t deadline;
} condition;

typedef struct {
  void (*body)(void* argument);
  void* argument;
  char* stack;
  size_t stack_bytes;
  condition awaited;
  /// Why it was last woken.
  cloche_wake wake;
} thread;

enum { STACK_ALIGNMENT = 16, CLOCK_NOT_READ = -1 };

static struct {
  uint32_t current;
  uint32_t count;
  /// No thread has a higher number.
  uint32_t highest;
  /// A new thread whose fiber a fiber asks the main thread to start.
  uint32_t to_launch;
  /// By number, which is also the fiber's slot.
  thread* all[CLOCHE_MAX_FIBERS];
} threads;

/// For fiber.S.
char* scheduler_new_stack_top;
void scheduler_enter_thread(void);

static bool always(void* context) { return true; }

static bool holds(const condition* awaited) {
  return awaited->ready && awaited->ready(awaited->context);
}

static int64_t read_clock_once(int64_t* now) {
  if (*now == CLOCK_NOT_READ) {
    *now = host_clock(CLOCHE_CLOCK_MONOTONIC);
  }
  return *now;
}

/// On a fiber: hands over to the main thread until `awaited` holds or is due.
static cloche_wake suspend(condition awaited) {
  thread* self = threads.all[threads.current];
  self->awaited = awaited;
  host_fiber_yield();
  return self->wake;
}

void scheduler_enter_thread(void) {
  // Its maker has only learned that the fiber exists, and goes on first.
  suspend((condition){always, NULL, CLOCHE_NO_DEADLINE});
  const thread* self = threads.all[threads.current];
  errno = 0;
  self->body(self->argument);
}

static void forget(uint32_t number) {
  free(threads.all[number]->stack);
  free(threads.all[number]);
  threads.all[number] = NULL;
  --threads.count;
  while (threads.highest > 0 && !threads.all[threads.highest]) {
    --threads.highest;
  }
}

static void switch_to(uint32_t number) {
  threads.current = number;
  const uint32_t outcome = host_fiber_run(number);
  threads.current = 0;
  if (outcome != CLOCHE_FIBER_YIELDED) {
    forget(number);
  }
}

static void launch(uint32_t number) {
  scheduler_new_stack_top = threads.all[number]->stack + threads.all[number]->stack_bytes;
  switch_to(number);
}

static void give_turn(uint32_t number, cloche_wake wake) {
  threads.all[number]->wake = wake;
  switch_to(number);
  while (threads.to_launch != 0) {
    launch(threads.to_launch);
    threads.to_launch = 0;
    switch_to(number);
  }
}

/// True if any thread ran. Otherwise `*deadline` has been lowered to the threads' earliest.
static bool run_round(int64_t* deadline, int64_t* now) {
  bool ran = false;
  for (uint32_t number = 1; number <= threads.highest; ++number) {
    if (!threads.all[number]) {
      continue;
    }
    const condition* awaited = &threads.all[number]->awaited;
    const bool ready = holds(awaited);
    if (ready || (awaited->deadline >= 0 && awaited->deadline <= read_clock_once(now))) {
      give_turn(number, ready ? CLOCHE_READY : CLOCHE_TIMED_OUT);
      ran = true;
    } else if (awaited->deadline >= 0 && (*deadline < 0 || awaited->deadline < *deadline)) {
      *deadline = awaited->deadline;
    }
  }
  return ran;
}

static cloche_wake schedule_until(const condition* awaited) {
  bool due = false;
  while (!holds(awaited)) {
    if (cloche_interrupt_pending) {
      return CLOCHE_INTERRUPTED;
    }
    if (due) {
      return CLOCHE_TIMED_OUT;
    }
    int64_t now = CLOCK_NOT_READ;
    int64_t next = awaited->deadline;
    int64_t timeout = CLOCHE_NO_DEADLINE;
    if (run_round(&next, &now)) {
      timeout = 0;
    } else if (next >= 0) {
      timeout = next > read_clock_once(&now) ? next - now : 0;
    } else if (!calls_outstanding()) {
      return CLOCHE_DEADLOCK;
    }
    due = awaited->deadline >= 0 && awaited->deadline <= read_clock_once(&now);
    if (timeout != 0 || calls_outstanding()) {
      serve_while_waiting(timeout);
    }
  }
  return CLOCHE_READY;
}

cloche_wake cloche_wait(bool (*ready)(void* context), void* context, int64_t deadline_ns) {
  const condition awaited = {ready, context, deadline_ns};
  if (holds(&awaited)) {
    return CLOCHE_READY;
  }
  const int own_errno = errno;
  const cloche_wake wake = threads.current == 0 ? schedule_until(&awaited) : suspend(awaited);
  errno = own_errno;
  return wake;
}

void cloche_yield(void) {
  if (threads.count == 0) {
    return;
  }
  const int own_errno = errno;
  if (threads.current != 0) {
    suspend((condition){always, NULL, CLOCHE_NO_DEADLINE});
  } else {
    if (calls_outstanding()) {
      serve_while_waiting(0);
    }
    int64_t now = CLOCK_NOT_READ;
    int64_t next = CLOCHE_NO_DEADLINE;
    run_round(&next, &now);
  }
  errno = own_errno;
}

bool cloche_thread_start(void (*body)(void* argument), void* argument, size_t stack_bytes) {
  uint32_t number = 1;
  while (number < CLOCHE_MAX_FIBERS && threads.all[number]) {
    ++number;
  }
  stack_bytes -= stack_bytes % STACK_ALIGNMENT;
  thread* made = malloc(sizeof *made);
  char* stack = aligned_alloc(STACK_ALIGNMENT, stack_bytes);
  if (number == CLOCHE_MAX_FIBERS || !made || !stack) {
    free(stack);
    free(made);
    return false;
  }
  *made = (thread){.body = body, .argument = argument, .stack = stack, .stack_bytes = stack_bytes};
  threads.all[number] = made;
  ++threads.count;
  if (number > threads.highest) {
    threads.highest = number;
  }
  if (threads.current == 0) {
    launch(number);
  } else {
    threads.to_launch = number;
    host_fiber_yield();
  }
  return threads.all[number] != NULL;
}

uint32_t cloche_thread_current(void) { return threads.current; }

uint32_t cloche_thread_count(void) { return threads.count; }
