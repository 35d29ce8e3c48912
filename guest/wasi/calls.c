// The guest's open calls to the host's services.
#include <stdlib.h>

#include "layer.h"

typedef enum { WAITING, ANSWERED, NO_MEMORY, CANCELLED } call_state;

typedef struct {
  /// 0 in a free slot. Ids only go up, so a late reply finds no call.
  uint32_t id;
  call_state state;
  /// A thread waits for this very call, so it stays out of the queue.
  bool awaited;
  char* reply;
  /// Its neighbours' ids in the queue of answered calls.
  uint32_t older;
  uint32_t newer;
} call;

enum { FIRST_CAPACITY = 8, LONGEST_OWN_FAILURE = 160 };

/// A call is in the slot that the low bits of its id name; an id whose slot is taken is skipped.
static struct {
  call* slots;
  uint32_t capacity;
  uint32_t used;
  uint32_t waiting;
  uint32_t last_id;
  uint32_t oldest;
  uint32_t newest;
  call first_slots[FIRST_CAPACITY];
} calls = {.slots = calls.first_slots, .capacity = FIRST_CAPACITY};

static call* slot_of(uint32_t id) { return &calls.slots[id & (calls.capacity - 1)]; }

static call* find(uint32_t id) { return id != 0 && slot_of(id)->id == id ? slot_of(id) : NULL; }

static bool grow(void) {
  const uint32_t capacity = 2 * calls.capacity;
  call* slots = calloc(capacity, sizeof *slots);
  if (!slots) {
    return false;
  }
  for (uint32_t i = 0; i < calls.capacity; ++i) {
    if (calls.slots[i].id != 0) {
      slots[calls.slots[i].id & (capacity - 1)] = calls.slots[i];
    }
  }
  if (calls.slots != calls.first_slots) {
    free(calls.slots);
  }
  calls.slots = slots;
  calls.capacity = capacity;
  return true;
}

static uint32_t start(const cloche_writer* request, bool awaited) {
  if (calls.waiting == CLOCHE_MAX_OPEN_CALLS || (2 * calls.used >= calls.capacity && !grow())) {
    return 0;
  }
  uint32_t id = calls.last_id + 1;
  while (id == 0 || slot_of(id)->id != 0) {
    ++id;
  }
  calls.last_id = id;
  *slot_of(id) = (call){.id = id, .awaited = awaited};
  ++calls.used;
  ++calls.waiting;
  host_send(CLOCHE_FRAME_CALL, id, request->data, request->size);
  return id;
}

static void settle(call* open, call_state state) {
  open->state = state;
  --calls.waiting;
  if (!open->awaited) {
    open->older = calls.newest;
    *(calls.newest ? &slot_of(calls.newest)->newer : &calls.oldest) = open->id;
    calls.newest = open->id;
  }
}

static void release(call* open) {
  if (open->state == WAITING) {
    --calls.waiting;
  } else if (!open->awaited) {
    *(open->older ? &slot_of(open->older)->newer : &calls.oldest) = open->newer;
    *(open->newer ? &slot_of(open->newer)->older : &calls.newest) = open->older;
  }
  open->id = 0;
  --calls.used;
}

static cloche_answer read_answer(const char* encoded, void* storage) {
  cloche_reader reader = {encoded};
  cloche_next(&reader);
  const bool ok = cloche_next(&reader).kind == CLOCHE_VALUE_TRUE;
  return (cloche_answer){.ok = ok, .value = reader, .storage = storage};
}

/// The layer's own failures are in static memory, because there may be no other.
#define RETURN_OWN_FAILURE(name, message)             \
  do {                                                \
    static char encoded[LONGEST_OWN_FAILURE];         \
    cloche_writer writer = CLOCHE_WRITER_IN(encoded); \
    put_failure(&writer, name, message);              \
    return read_answer(encoded, NULL);                \
  } while (0)

static cloche_answer answer_of(const call* settled) {
  if (!settled) {
    RETURN_OWN_FAILURE("TooManyCalls", "too many calls to the host are open");
  }
  if (settled->state == NO_MEMORY) {
    RETURN_OWN_FAILURE("MemoryError", "the host's answer does not fit in memory");
  }
  if (settled->state == CANCELLED) {
    RETURN_OWN_FAILURE("Cancelled", "the run that made this call has ended");
  }
  return read_answer(settled->reply, settled->reply);
}

uint32_t cloche_call_start(const cloche_writer* request) { return start(request, false); }

uint32_t cloche_call_answered(void) { return calls.oldest; }

bool cloche_call_take(uint32_t id, cloche_answer* answer) {
  call* open = find(id);
  if (!open || open->state == WAITING) {
    return false;
  }
  *answer = answer_of(open);
  release(open);
  return true;
}

void cloche_call_cancel(uint32_t id) {
  call* open = find(id);
  if (!open) {
    return;
  }
  if (open->state == WAITING) {
    host_send(CLOCHE_FRAME_CANCEL, id, NULL, 0);
  }
  free(open->reply);
  release(open);
}

static bool is_settled(void* id) {
  const call* open = find(*(const uint32_t*)id);
  return !open || open->state != WAITING;
}

static bool finish(uint32_t id, cloche_answer* answer) {
  if (id == 0) {
    *answer = answer_of(NULL);
    return true;
  }
  if (cloche_call_take(id, answer)) {
    return true;
  }
  cloche_call_cancel(id);
  return false;
}

bool cloche_call(const cloche_writer* request, cloche_answer* answer) {
  uint32_t id = start(request, true);
  cloche_wait(is_settled, &id, CLOCHE_NO_DEADLINE);
  return finish(id, answer);
}

bool call_without_switching(const cloche_writer* request, cloche_answer* answer) {
  uint32_t id = start(request, true);
  while (!is_settled(&id) && !cloche_interrupt_pending) {
    serve_while_waiting(CLOCHE_NO_DEADLINE);
  }
  return finish(id, answer);
}

void calls_receive(const struct cloche_frame_header* header) {
  call* open = find(header->id);
  if (!open || open->state != WAITING) {
    host_receive(NULL, 0);
    return;
  }
  open->reply = malloc(header->length);
  host_receive(open->reply, open->reply ? header->length : 0);
  settle(open, open->reply ? ANSWERED : NO_MEMORY);
}

bool calls_outstanding(void) { return calls.waiting > 0; }

void calls_abandon(void) {
  for (call* open = calls.slots; calls.waiting > 0; ++open) {
    if (open->id != 0 && open->state == WAITING) {
      settle(open, CANCELLED);
    }
  }
}
