"""An event loop that waits on the host in place of sockets, and top-level await."""

import asyncio
import signal
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any, NoReturn

import _cloche_native as native

from . import calls, hints


class _Selector:
    def __init__(self) -> None:
        self.woken = bytearray(1)

    def select(self, timeout: float | None) -> tuple[()]:
        if timeout != 0 or calls.waiting:
            native.wait(self.woken, -1 if timeout is None else timeout)
            self.woken[0] = False
            calls.hand_out_answers()
        return ()


class EventLoop(asyncio.BaseEventLoop):
    _default_executor: ThreadPoolExecutor | None

    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()

    def release_threads(self) -> None:
        """Ends the idle threads of `to_thread`, which would keep the host from a checkpoint."""
        pool = self._default_executor
        if pool is not None and pool._thread_name_prefix == "asyncio":
            self._default_executor = None
            pool.shutdown(wait=False)
            # Each thread wakes the next as it ends.
            for _ in pool._threads:
                time.sleep(0)

    def _process_events(self, events: tuple[()]) -> None:
        """The selector has settled the futures already."""

    def _write_to_self(self) -> None:
        self._selector.woken[0] = True

    async def _make_subprocess_transport(self, *args: object, **kwargs: object) -> NoReturn:
        raise hints.unsupported("start processes", hints.PROCESSES)

    def add_signal_handler[*Ts](self, sig: int, callback: Callable[[*Ts], Any], *args: *Ts) -> None:
        signal.signal(sig, lambda *_: self.call_soon_threadsafe(callback, *args))

    def remove_signal_handler(self, sig: int) -> bool:
        default = signal.default_int_handler if sig == signal.SIGINT else signal.SIG_DFL
        return signal.signal(sig, default) is not default


# One loop serves all cells, so that their tasks, queues and locks stay usable.
_cell_loop: EventLoop | None = None
_cell_task: asyncio.Task[None] | None = None


def await_cell(cell: Coroutine[Any, Any, None]) -> None:
    global _cell_loop, _cell_task
    if _cell_loop is None or _cell_loop.is_closed():
        _cell_loop = EventLoop()
    asyncio.set_event_loop(_cell_loop)
    failures: list[BaseException] = []
    task = _cell_task = _cell_loop.create_task(_catch(cell, failures))
    try:
        _cell_loop.run_until_complete(task)
    except BaseException as error:
        # It came from the loop or from another task. Cancelling shows where the cell was.
        cancel_tasks()
        failures[:] = [error.with_traceback(_first_traceback(failures))]
    finally:
        _cell_task = None
        for variable, value in task.get_context().items():
            variable.set(value)
        _cell_loop.release_threads()
    if failures:
        raise failures.pop()


async def _catch(cell: Coroutine[Any, Any, None], failures: list[BaseException]) -> None:
    """Keeps the loop's own frames out of the cell's traceback."""
    try:
        await cell
    except BaseException as error:
        failures.append(error)


def _first_traceback(errors: list[BaseException]) -> TracebackType | None:
    return errors[0].__traceback__ if errors else None


def cancel_tasks() -> None:
    """Cancels the tasks of cells, and waits while they clean up."""
    if _cell_loop is None or _cell_loop.is_closed():
        return
    if tasks := asyncio.all_tasks(_cell_loop):
        for task in tasks:
            task.cancel()
        _cell_loop.run_until_complete(asyncio.wait(tasks))


def in_cell_task() -> bool:
    """Whether the caller is a cell that has top-level await, or code that it called."""
    loop = asyncio._get_running_loop()
    return loop is not None and loop is _cell_loop and asyncio.current_task() is _cell_task
