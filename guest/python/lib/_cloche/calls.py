"""Calls to the host's services that an event loop waits for."""

import asyncio
import threading
from collections import deque
from contextlib import suppress
from typing import Any, NoReturn

import _cloche_native as native

from .hints import with_hint


class ToolError(Exception):
    """A tool failed, or the host refused to call it."""

    __module__ = "builtins"
    # The host's name for the failure.
    kind = "ToolError"


# Loops on different threads share the host's answers.
_lock = threading.RLock()
waiting: dict[int, asyncio.Future[Any]] = {}
_wanting_room: deque[asyncio.Future[Any]] = deque()


def raise_failure(failure: dict[str, Any]) -> NoReturn:
    message = failure.get("message") or ""
    if failure["name"] == "MemoryError":
        raise MemoryError(message)
    error = ToolError(message)
    error.kind = failure["name"]
    raise with_hint(error, failure.get("hint"))


async def call(service: str, argument: object) -> Any:
    while True:
        future = asyncio.get_running_loop().create_future()
        with _lock:
            if call_id := native.start([service, argument]):
                waiting[call_id] = future
                break
            _wanting_room.append(future)
        await future
    try:
        return await future
    finally:
        with _lock:
            if waiting.get(call_id) is future:
                del waiting[call_id]
                native.cancel(call_id)
                _offer_room()


def hand_out_answers() -> None:
    with _lock:
        while call_id := native.answered():
            future = waiting.pop(call_id, None)
            try:
                _settle(future, native.take(call_id), None)
            except Exception as error:
                _settle(future, None, error)
            _offer_room()


def _offer_room() -> None:
    while _wanting_room:
        if not (future := _wanting_room.popleft()).done():
            _settle(future, None, None)
            return


def _settle(future: asyncio.Future[Any] | None, value: object, error: Exception | None) -> None:
    if future is None or future.done():
        return
    if future.get_loop() is not asyncio._get_running_loop():
        with suppress(RuntimeError):  # Its loop is closed.
            future.get_loop().call_soon_threadsafe(_settle, future, value, error)
    elif error is None:
        future.set_result(value)
    else:
        future.set_exception(error)
