"""Gives the user's code a function for each of the host's tools."""

import builtins

from .calls import Call, ToolError, receive

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The async calls of this cell that have not started, with their tools' names.
unawaited: dict[Call, str] = {}
# The built-ins that tools have added (None) or replaced.
_replaced: dict[str, object] = {}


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


def _withdraw() -> None:
    for name, original in _replaced.items():
        # MicroPython cannot delete a built-in.
        setattr(builtins, name, _withdrawn(name) if original is None else original)
    _replaced.clear()


def _withdrawn(name: str) -> Callable[..., object]:
    def tool(*args: object, **kwargs: object) -> object:
        raise ToolError(f"this session no longer has the tool {name}")

    return tool


def install(descriptions: list[dict[str, Any]]) -> None:
    _withdraw()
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
    for name, value in names.items():
        _replaced[name] = getattr(builtins, name, None)
        setattr(builtins, name, value)


def installed() -> list[str]:
    """The global names that tools have added, which `dir(builtins)` leaves out."""
    return list(_replaced)
