"""The poller of MicroPython's asyncio. Its only streams are calls to the host's tools."""

from _cloche import calls

POLLIN = 1
POLLOUT = 4


class poll:
    def register(self, call: calls.Call, events: int) -> None:
        call.watched = True

    def unregister(self, call: calls.Call) -> None:
        call.watched = False

    def ipoll(self, milliseconds: int) -> list[tuple[calls.Call, int]]:
        if not calls.answered:
            calls.receive(None if milliseconds < 0 else milliseconds / 1000)
        events = [(call, POLLIN) for call in calls.answered if call.watched]
        calls.answered.clear()
        return events
