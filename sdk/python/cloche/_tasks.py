"""Async tools as tasks on an event loop."""

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from ._greenlets import make_lock, start_loop
from ._platform import after_fork
from ._tools import Reply


class BackgroundLoop:
    """The loop for the async tools of sync sessions. It runs on a thread from its first use."""

    def __init__(self) -> None:
        self.forget()
        after_fork(self.forget)

    def forget(self) -> None:
        self._lock = make_lock()
        self._under_gevent: asyncio.AbstractEventLoop | None = None
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def _start(self, loop: asyncio.AbstractEventLoop) -> asyncio.AbstractEventLoop:
        thread = threading.Thread(target=loop.run_forever, name="cloche-tools", daemon=True)
        thread.start()
        self._running = loop, thread
        return loop

    def call_soon(self, callback: Callable[[], None], context: contextvars.Context) -> None:
        with self._lock:
            loop = self._running[0] if self._running else self._under_gevent
            if loop is None:
                self._under_gevent = start_loop(asyncio.new_event_loop)
                loop = self._under_gevent or self._start(asyncio.new_event_loop())
            loop.call_soon_threadsafe(callback, context=context)

    def release(self) -> None:
        """End the loop and its thread, unless it has tasks."""
        with self._lock:
            if self._running is None or asyncio.all_tasks(self._running[0]):
                return
            loop, thread = self._running
            # Callbacks that are already queued run first, and may yet start tasks.
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            self._running = None
            if asyncio.all_tasks(loop):
                self._start(loop)
            else:
                loop.close()


background = BackgroundLoop()
# A loop holds its tasks only weakly.
_tasks: set[asyncio.Task[None]] = set()


async def _answer(coroutine: Coroutine[Any, Any, object], reply: Reply) -> None:
    try:
        reply.resolve(await coroutine)
    except BaseException as exception:
        reply.reject(exception)
        # SystemExit from a task would stop the loop, and with it every other tool.
        if isinstance(exception, asyncio.CancelledError | KeyboardInterrupt | GeneratorExit):
            raise


def answer_on_loop(
    chosen: asyncio.AbstractEventLoop | None,
    coroutine: Coroutine[Any, Any, object],
    reply: Reply,
    context: contextvars.Context,
) -> None:
    """Any thread may call this. The task is cancelled when the request is."""

    def start() -> None:
        if reply.cancelled():
            coroutine.close()
            return
        loop = asyncio.get_running_loop()
        task = loop.create_task(_answer(coroutine, reply))
        _tasks.add(task)
        task.add_done_callback(_tasks.discard)

        def cancel() -> None:
            with contextlib.suppress(RuntimeError):  # The loop has been closed since.
                loop.call_soon_threadsafe(task.cancel)

        reply.on_cancel(cancel)

    try:
        if chosen is None:
            background.call_soon(start, context)
        else:
            chosen.call_soon_threadsafe(start, context=context)
    except RuntimeError:
        coroutine.close()
        raise
