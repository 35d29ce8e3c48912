"""Runs the blocking calls of one async session in turn, on threads that all sessions share."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ._platform import after_fork
from ._tracing import within_callers_span

T = TypeVar("T")


class _Threads:
    """Daemon threads: the interpreter would wait at its exit for those of a `ThreadPoolExecutor`.

    There is no bound, or one session's long call would hold up another's.
    """

    _IDLE_SECONDS = 30

    def __init__(self) -> None:
        self._forget()
        after_fork(self._forget)

    def _forget(self) -> None:
        self._work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        #: Counts the threads that wait, and that no work has been put in for.
        self._idle = threading.Semaphore(0)

    def submit(self, work: Callable[[], None]) -> None:
        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="cloche", daemon=True).start()
        self._work.put(work)

    def _serve(self) -> None:
        while True:
            try:
                self._work.get(timeout=self._IDLE_SECONDS)()
            except Empty:
                if self._idle.acquire(blocking=False):
                    return
            else:
                self._idle.release()


_threads = _Threads()


class Lane:
    """A queue of jobs. It holds a thread only while it has some."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._running: Future[Any] | None = None
        self._has_thread = False

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        job = within_callers_span(job)
        with self._lock:
            if not self._has_thread:
                _threads.submit(self._drain)
                self._has_thread = True
            self._waiting.append((job, future))
        return future

    def while_running(self, future: Future[Any], action: Callable[[], None]) -> None:
        """Do `action` if that job is the one running. The next does not start meanwhile."""
        with self._lock:
            if self._running is future:
                action()

    def _drain(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._running, self._has_thread = None, False
                    return
                job, self._running = self._waiting.popleft()
                future = self._running
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except BaseException as exception:
                    future.set_exception(exception)
