"""Gives the user's code a function for each of the host's tools."""

import __main__

from .calls import Call, receive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The async calls of this cell that have not started, with their tools' names.
unawaited: dict[Call, str] = {}
# The globals that the last `install` made.
_added: dict[str, object] = {}


class ToolGroup:
    """Holds the tools of one group as attributes."""


def _blocking(name: str) -> Callable[..., object]:
    def tool(*args: object, **kwargs: object) -> object:
        call = Call(name, args, kwargs)
        try:
            while not call.start():
                receive(None)
            return call.result()
        finally:
            call.cancel()

    return tool


async def _finish(call: Call) -> object:
    from asyncio import core, sleep  # type: ignore[attr-defined]

    unawaited.pop(call, None)
    try:
        while not call.start():
            await sleep(0.001)
        await _answer_of(call, core)
        return call.result()
    finally:
        call.cancel()


def _answer_of(call: Call, core: Any) -> Any:
    # MicroPython's asyncio waits for I/O through lib/select.py, to which a call is a stream.
    yield core._io_queue.queue_read(call)


def _asynchronous(name: str, identifier: str) -> Callable[..., object]:
    def tool(*args: object, **kwargs: object) -> object:
        call = Call(name, args, kwargs)
        unawaited[call] = identifier
        return _finish(call)

    return tool


def install(descriptions: list[dict[str, Any]]) -> None:
    by_name: dict[str, object] = {}
    names: dict[str, object] = {"tools": by_name}
    for entry in descriptions:
        name, identifier, group = entry["name"], entry["identifier"], entry.get("group")
        spelling = f"{group}.{identifier}" if group else identifier
        function = _asynchronous(name, spelling) if entry.get("async") else _blocking(name)
        by_name[name] = function
        if group:
            setattr(names.setdefault(group, ToolGroup()), identifier, function)
        else:
            names[identifier] = function
    scope = __main__.__dict__
    for name, value in _added.items():
        if scope.get(name) is value:
            del scope[name]
    # A name that the user has taken over stays the user's.
    for name, value in names.items():
        if name not in scope:
            setattr(__main__, name, value)
    _added.clear()
    _added.update(names)
