// Whatever breaks into running code: the host's interrupts, alarms, deadlocks, and the end of a
// thread's turn. Each is noted in a word, and raised where CPython checks for signals.
#include "guest.h"
// These need Python.h first.
#include <internal/pycore_ceval.h>
#include <internal/pycore_pystate.h>
#include <signal.h>

#include "wasi/host.h"

// Only builds without a GIL use this bit, yet the eval loop stops for it in all.
#define POLL_BIT _PY_EVAL_EXPLICIT_MERGE_BIT
// A turn is counted in checks of the eval loop, not in time, so that a replay takes the same turns.
enum { CHECKS_PER_TURN = 20000 };

static bool accepting;
static bool interrupted;
static int checks_left = CHECKS_PER_TURN;
static int64_t alarm_at = CLOCHE_NO_DEADLINE;
static double alarm_interval;

static bool on_main_thread(void) { return cloche_thread_current() == 0; }

int64_t deadline_after(double seconds) {
  const double century = 3.2e9;
  return host_clock(CLOCHE_CLOCK_MONOTONIC) + (int64_t)ceil(Py_MIN(seconds, century) * 1e9);
}

static void ring_alarm(void) {
  alarm_at = alarm_interval > 0 ? deadline_after(alarm_interval) : CLOCHE_NO_DEADLINE;
  PyErr_SetInterruptEx(SIGALRM);
}

PyObject* native_set_alarm(PyObject* module, PyObject* arguments) {
  double seconds = 0;
  double interval = 0;
  if (!PyArg_ParseTuple(arguments, "dd", &seconds, &interval)) {
    return NULL;
  }
  int64_t left = alarm_at == CLOCHE_NO_DEADLINE ? 0 : Py_MAX(alarm_at - deadline_after(0), 1);
  PyObject* former = Py_BuildValue("dd", (double)left / 1e9, alarm_interval);
  alarm_at = seconds > 0 ? deadline_after(seconds) : CLOCHE_NO_DEADLINE;
  alarm_interval = seconds > 0 ? interval : 0;
  start_polling(_PyRuntime.main_tstate);
  return former;
}

// An interrupt becomes SIGINT, which CPython then handles as usual.
static int deliver(void) {
  if (cloche_interrupt_pending && on_main_thread()) {
    cloche_interrupt_pending = 0;
    interrupted = true;
    // Code that cleans up, such as the exit of a thread pool, often waits for the threads.
    doom_threads();
    if (accepting) {
      PyErr_SetInterrupt();
    }
  }
  thread_faults* faults = current_thread_faults();
  if (faults->exit_due) {
    faults->exit_due = false;
    PyErr_SetNone(PyExc_SystemExit);
    return -1;
  }
  if (faults->deadlock_due) {
    faults->deadlock_due = false;
    OWNED raised = PyObject_CallMethod(entry_module, "raise_deadlock", NULL);
    return -1;
  }
  return 0;
}

void interrupts_begin(void) {
  accepting = true;
  interrupted = false;
}

bool interrupts_end(void) {
  if (cloche_interrupt_pending) {
    cloche_interrupt_pending = 0;
    interrupted = true;
  }
  accepting = false;
  alarm_at = CLOCHE_NO_DEADLINE;
  current_thread_faults()->deadlock_due = false;
  if (interrupted) {
    _PyRuntime.signals.handlers[SIGINT].tripped = 0;
  }
  return interrupted;
}

PyObject* raise_interruption(void) {
  if (PyErr_CheckSignals() == 0) {
    PyErr_SetString(PyExc_InterruptedError, "the call was interrupted");
  }
  return NULL;
}

void start_polling(PyThreadState* state) { _Py_set_eval_breaker_bit(state, POLL_BIT); }

static void end_turn(PyThreadState* state) {
  checks_left = CHECKS_PER_TURN;
  if (alarm_at != CLOCHE_NO_DEADLINE && deadline_after(0) >= alarm_at) {
    ring_alarm();
  }
  if (cloche_thread_count() > 0) {
    PyEval_ReleaseThread(state);
    cloche_yield();
    PyEval_AcquireThread(state);
    thread_faults* faults = current_thread_faults();
    faults->exit_due = faults->doomed;
  } else if (alarm_at == CLOCHE_NO_DEADLINE) {
    _Py_unset_eval_breaker_bit(state, POLL_BIT);
  }
}

// ---- Where CPython checks.

int __real__Py_HandlePending(PyThreadState* state);
int __wrap__Py_HandlePending(PyThreadState* state) {
  uintptr_t events = state->eval_breaker & _PY_EVAL_EVENTS_MASK;
  if (events & POLL_BIT) {
    if (--checks_left <= 0) {
      end_turn(state);
    } else if (events == POLL_BIT) {
      return 0;
    }
  }
  return deliver() < 0 ? -1 : __real__Py_HandlePending(state);
}

int __real_PyErr_CheckSignals(void);
int __wrap_PyErr_CheckSignals(void) { return deliver() < 0 ? -1 : __real_PyErr_CheckSignals(); }

int __real_Py_MakePendingCalls(void);
int __wrap_Py_MakePendingCalls(void) { return deliver() < 0 ? -1 : __real_Py_MakePendingCalls(); }

int __real__PyEval_MakePendingCalls(PyThreadState* state);
int __wrap__PyEval_MakePendingCalls(PyThreadState* state) {
  return deliver() < 0 ? -1 : __real__PyEval_MakePendingCalls(state);
}

// ---- Where threads switch. Wasm without threads has one copy of each thread-local variable.

static PyThreadState* leave_thread(void) {
  PyThreadState* state = _Py_tss_tstate;
  _Py_tss_tstate = NULL;
  return state;
}

void __real_cloche_yield(void);
void __wrap_cloche_yield(void) {
  PyThreadState* saved = leave_thread();
  __real_cloche_yield();
  _Py_tss_tstate = saved;
}

typedef struct {
  bool (*ready)(void* context);
  void* context;
  const thread_faults* faults;
} wait_condition;

static bool ready_or_doomed(void* context) {
  const wait_condition* condition = context;
  return condition->faults->doomed || (condition->ready && condition->ready(condition->context));
}

cloche_wake __real_cloche_wait(bool (*ready)(void*), void* context, int64_t deadline);
cloche_wake __wrap_cloche_wait(bool (*ready)(void*), void* context, int64_t deadline) {
  thread_faults* faults = current_thread_faults();
  // A caller that cannot be broken into waits again at once, and must not starve the others.
  if (faults->doomed || cloche_interrupt_pending) {
    cloche_yield();
  }

  bool alarm_first = on_main_thread() && alarm_at != CLOCHE_NO_DEADLINE &&
                     (deadline == CLOCHE_NO_DEADLINE || alarm_at < deadline);
  wait_condition condition = {ready, context, faults};
  PyThreadState* saved = leave_thread();
  cloche_wake wake =
      __real_cloche_wait(ready_or_doomed, &condition, alarm_first ? alarm_at : deadline);
  _Py_tss_tstate = saved;

  if (wake == CLOCHE_DEADLOCK) {
    faults->deadlock_due = true;
  }
  if (wake == CLOCHE_TIMED_OUT && alarm_first) {
    ring_alarm();
    return CLOCHE_INTERRUPTED;
  }
  if (faults->doomed && !(ready && ready(context))) {
    faults->exit_due = true;
    return CLOCHE_INTERRUPTED;
  }
  return wake;
}

// ---- Iterators that can feed a loop in C, such as `sum` or `all`, without end.

// clang-format off
#define FOR_EACH_SOURCE(X) \
  X(range) X(long_range) X(callable) X(count) X(cycle) X(repeat) X(product) X(permutations) \
  X(combinations) X(combinations_with_replacement)
// clang-format on

#define DEFINE_CHECKED_NEXT(name)                                          \
  static iternextfunc name##_next;                                         \
  static PyObject* checked_##name##_next(PyObject* iterator) {             \
    if (cloche_interrupt_pending && PyErr_CheckSignals() < 0) return NULL; \
    return name##_next(iterator);                                          \
  }
FOR_EACH_SOURCE(DEFINE_CHECKED_NEXT)

/// A borrowed reference to the type of the iterator that FOR_EACH_SOURCE calls `name`.
static PyTypeObject* iterator_type(const char* name) {
  if (strcmp(name, "range") == 0) {
    return &PyRangeIter_Type;
  }
  if (strcmp(name, "long_range") == 0) {
    return &PyLongRangeIter_Type;
  }
  if (strcmp(name, "callable") == 0) {
    return &PyCallIter_Type;
  }
  OWNED itertools = PyImport_ImportModule("itertools");
  OWNED type = itertools ? PyObject_GetAttrString(itertools, name) : NULL;
  return (PyTypeObject*)type;
}

static bool replace_next(PyTypeObject* type, iternextfunc* original, iternextfunc checked) {
  if (!type) {
    return false;
  }
  *original = type->tp_iternext;
  type->tp_iternext = checked;
  return true;
}

bool interrupts_boot(void) {
  cloche_on_interrupt(&_PyRuntime.main_tstate->eval_breaker, _PY_SIGNALS_PENDING_BIT);
#define REPLACE_NEXT(name) \
  if (!replace_next(iterator_type(#name), &name##_next, checked_##name##_next)) return false;
  FOR_EACH_SOURCE(REPLACE_NEXT)
  return true;
}
