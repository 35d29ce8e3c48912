"""Calls to the host's services, from any thread or event loop."""

import _thread
import itertools
from _queue import SimpleQueue
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import channel, codec
from .hints import with_hint

_MAX_OPEN = 10_000
# The agent's own calls have the numbers from here up.
_ID_LIMIT = 1 << 31

Answer = Callable[[bytes], None]


class ToolError(Exception):
    """A tool failed, or the host refused to call it."""

    __module__ = "builtins"
    # The host's name for the failure.
    kind = "ToolError"


_lock = _thread.RLock()
_ids = itertools.count()
_open: dict[int, Answer] = {}
_waiting_for_room: dict[int, tuple[bytearray, Answer]] = {}
_in_run = False


def begin_run() -> None:
    global _in_run
    _in_run = True


def end_run() -> None:
    """The result closes every call, so whatever still waits for one is told."""
    global _in_run
    with _lock:
        _in_run = False
        answers = [*_open.values(), *(answer for _, answer in _waiting_for_room.values())]
        _open.clear()
        _waiting_for_room.clear()
    for answer in answers:
        answer(bytes(codec.encode([False, {"name": "Cancelled", "message": "the call has ended"}])))


def take_reply(call_id: int, payload: bytes) -> None:
    with _lock:
        answer = _open.pop(call_id, None)
        _send_waiting()
    if answer:
        answer(payload)


def call_and_wait(service: str, argument: object) -> Any:
    answers: SimpleQueue[bytes] = SimpleQueue()
    call_id = _start(service, argument, answers.put)
    try:
        return _unpack(answers.get())
    finally:
        _cancel(call_id)


async def call(service: str, argument: object) -> Any:
    import asyncio

    loop = asyncio.get_running_loop()
    future: asyncio.Future[bytes] = loop.create_future()

    def settle(payload: bytes) -> None:
        if not future.done():
            future.set_result(payload)

    def hand_to_loop(payload: bytes) -> None:
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(settle, payload)

    call_id = _start(service, argument, hand_to_loop)
    try:
        return _unpack(await future)
    finally:
        _cancel(call_id)


def _start(service: str, argument: object, answer: Answer) -> int:
    if channel.in_forked_child():
        raise ToolError("tools cannot be called from a child process")
    payload = codec.encode([service, argument])
    channel.flush_output()
    with _lock:
        if not _in_run:
            raise ToolError("tools can be called only while a cell runs")
        call_id = next(_ids) % (_ID_LIMIT - 1) + 1
        _waiting_for_room[call_id] = (payload, answer)
        _send_waiting()
    return call_id


def _send_waiting() -> None:
    while _waiting_for_room and len(_open) < _MAX_OPEN:
        call_id = next(iter(_waiting_for_room))
        payload, _open[call_id] = _waiting_for_room.pop(call_id)
        channel.send(channel.CALL, call_id, payload)


def _cancel(call_id: int) -> None:
    with _lock:
        if _open.pop(call_id, None):
            channel.send(channel.CANCEL, call_id)
            _send_waiting()
        _waiting_for_room.pop(call_id, None)


def _unpack(payload: bytes) -> Any:
    succeeded, value = codec.decode(payload)
    if succeeded:
        return value
    error = ToolError(value.get("message") or "")
    error.kind = value["name"]
    raise with_hint(error, value.get("hint"))
