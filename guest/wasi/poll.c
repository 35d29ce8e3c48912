// WASI's one way to wait, on top of the scheduler.
#include "handles.h"
#include "preview1.h"

typedef struct {
  const __wasi_subscription_t* subscriptions;
  size_t count;
} poll_set;

int64_t deadline_for(uint32_t clock, uint64_t nanoseconds, bool absolute) {
  int64_t deadline = nanoseconds > INT64_MAX ? INT64_MAX : (int64_t)nanoseconds;
  if (deadline == 0 || (absolute && clock == CLOCHE_CLOCK_MONOTONIC)) {
    return deadline;
  }
  if (absolute) {
    deadline -= host_clock(clock);
  }
  if (__builtin_add_overflow(deadline, host_clock(CLOCHE_CLOCK_MONOTONIC), &deadline)) {
    return INT64_MAX;
  }
  return deadline < 0 ? 0 : deadline;
}

/// Fills in the event of a subscription to a descriptor, and says whether it has happened.
static bool poll_descriptor(const __wasi_subscription_t* subscription, __wasi_event_t* event) {
  const uint8_t type = subscription->u.tag;
  if (type == __WASI_EVENTTYPE_CLOCK) {
    return false;
  }
  handle* open = NULL;
  const int error = handle_get(subscription->u.u.fd_read.file_descriptor, &open);
  const readiness state =
      error ? (readiness){.ready = true} : stream_poll(open, type == __WASI_EVENTTYPE_FD_WRITE);
  *event = (__wasi_event_t){
      .userdata = subscription->userdata,
      .error = error,
      .type = type,
      .fd_readwrite = {state.bytes, state.hung_up ? __WASI_EVENTRWFLAGS_FD_READWRITE_HANGUP : 0}};
  return state.ready;
}

static bool any_descriptor_ready(void* context) {
  const poll_set* set = context;
  __wasi_event_t ignored;
  for (size_t i = 0; i < set->count; ++i) {
    if (poll_descriptor(&set->subscriptions[i], &ignored)) {
      return true;
    }
  }
  return false;
}

WASI(poll_oneoff)(const __wasi_subscription_t* subscriptions, __wasi_event_t* events, size_t count,
                  size_t* happened) {
  if (count == 0) {
    return EINVAL;
  }
  int64_t earliest = CLOCHE_NO_DEADLINE;
  __wasi_event_t timer = {.type = __WASI_EVENTTYPE_CLOCK};
  for (size_t i = 0; i < count; ++i) {
    if (subscriptions[i].u.tag != __WASI_EVENTTYPE_CLOCK) {
      continue;
    }
    const __wasi_subscription_clock_t* clock = &subscriptions[i].u.u.clock;
    if (clock->id > __WASI_CLOCKID_MONOTONIC) {
      return ENOTSUP;
    }
    const int64_t deadline = deadline_for(clock->id, clock->timeout, clock->flags != 0);
    if (earliest < 0 || deadline < earliest) {
      earliest = deadline;
      timer.userdata = subscriptions[i].userdata;
    }
  }
  poll_set set = {subscriptions, count};
  const cloche_wake wake = cloche_wait(any_descriptor_ready, &set, earliest);
  TRY(errno_of_wake(wake));
  *happened = 0;
  for (size_t i = 0; i < count; ++i) {
    *happened += poll_descriptor(&subscriptions[i], &events[*happened]);
  }
  if (wake == CLOCHE_TIMED_OUT) {
    events[(*happened)++] = timer;
  }
  return 0;
}
