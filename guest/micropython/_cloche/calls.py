"""Calls to the host's tools. Any number may be open, and their answers come in any order."""

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ToolError(Exception):
    """A tool of the host failed, or the call was refused."""

    hint = ""


class Call:
    def __init__(self, name: str, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        self._request: list[object] = ["tool", {"name": name, "args": list(args), "kwargs": kwargs}]
        self._id = 0
        self.watched = False
        self.answer: tuple[bool, Any] | None = None

    def start(self) -> bool:
        """False if too many calls are open."""
        self._id = _native.start_call(self._request)
        if self._id:
            _open[self._id] = self
        return self._id != 0

    def cancel(self) -> None:
        """Does nothing once the call has its answer."""
        if _open.pop(self._id, None):
            _native.cancel_call(self._id)

    def result(self) -> object:
        while self.answer is None:
            receive(None)
        succeeded, value = self.answer
        if succeeded:
            return value
        if value["name"] == "MemoryError":
            raise MemoryError(value["message"])
        error = ToolError(value["message"])
        error.hint = value.get("hint") or ""
        raise error


_open: dict[int, Call] = {}
# Answered calls that asyncio has not yet seen. A blocking call may receive them on its behalf.
answered: list[Call] = []


def receive(seconds: float | None) -> bool:
    """Wait for one answer. False if the time passes first."""
    number = _native.next_answered(seconds)
    if number:
        call = _open.pop(number, None)
        try:
            answer = _native.take_answer(number)
        except MemoryError:
            answer = False, {"name": "MemoryError", "message": "the tool's result is too large"}
        if call:
            call.answer = answer
            if call.watched:
                answered.append(call)
    return number != 0
