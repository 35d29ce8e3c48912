"""Runs the blocking calls of one async session in turn, on threads that all sessions share."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


def _new_threads() -> None:
    # With a bound, one session's long call would hold up another's. Idle threads are used again.
    global _threads
    _threads = ThreadPoolExecutor(sys.maxsize, "cloche")


_threads: ThreadPoolExecutor
_new_threads()
os.register_at_fork(after_in_child=_new_threads)


class Lane:
    """A queue of jobs. It holds a thread only while it has some."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._running: Future[Any] | None = None
        self._has_thread = False

    def submit(self, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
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
