"""MicroPython's asyncio, without streams, and with what programs for CPython use most."""

from collections import deque

from _cloche.files import TIMEOUT_ERROR

from . import core
from .core import (
    CancelledError,
    Task,
    create_task,
    current_task,
    get_event_loop,
    new_event_loop,
    sleep_ms,
)
from .event import Event
from .funcs import gather, wait_for
from .lock import Lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable
    from typing import Any

__all__ = [
    "CancelledError",
    "Event",
    "Lock",
    "Queue",
    "Semaphore",
    "Task",
    "TimeoutError",
    "create_task",
    "current_task",
    "gather",
    "get_event_loop",
    "new_event_loop",
    "run",
    "sleep",
    "sleep_ms",
    "wait_for",
]

# As in CPython, it is the built-in class.
TimeoutError = core.TimeoutError = TIMEOUT_ERROR


async def sleep(delay: float, result: object = None) -> object:
    # MicroPython's own returns one shared object, so two of them cannot be gathered.
    await sleep_ms(int(min(delay, 500_000) * 1000 + 0.999))
    return result


def run(main: Awaitable[object]) -> object:
    results = []

    async def keep_result() -> None:
        results.append(await main)

    outer, task = core.cur_task, create_task(keep_result())
    try:
        core.run_until_complete(task)
    finally:
        core.cur_task = outer
    if not results:
        raise RuntimeError("deadlock: every task waits, and nothing can wake one")
    return results[0]


async def _next_change(event: Any) -> None:
    event.clear()
    await event.wait()


class Semaphore:
    def __init__(self, value: int = 1) -> None:
        self._value = value
        self._released = Event()

    def locked(self) -> bool:
        return self._value == 0

    async def acquire(self) -> bool:
        while self.locked():
            await _next_change(self._released)
        self._value -= 1
        return True

    def release(self) -> None:
        self._value += 1
        self._released.set()

    async def __aenter__(self) -> None:
        await self.acquire()

    async def __aexit__(self, *error: object) -> None:
        self.release()


class Queue:
    def __init__(self, maxsize: int = 0) -> None:
        self.maxsize = maxsize
        self._items: deque[object] = deque()
        self._unfinished = 0
        self._changed = Event()

    def qsize(self) -> int:
        return len(self._items)

    def empty(self) -> bool:
        return not self._items

    def full(self) -> bool:
        return 0 < self.maxsize <= len(self._items)

    def put_nowait(self, item: object) -> None:
        if self.full():
            raise RuntimeError("the queue is full")
        self._items.append(item)
        self._unfinished += 1
        self._changed.set()

    async def put(self, item: object) -> None:
        while self.full():
            await _next_change(self._changed)
        self.put_nowait(item)

    async def get(self) -> object:
        while self.empty():
            await _next_change(self._changed)
        self._changed.set()
        return self._items.popleft()

    def task_done(self) -> None:
        self._unfinished -= 1
        self._changed.set()

    async def join(self) -> None:
        while self._unfinished:
            await _next_change(self._changed)
