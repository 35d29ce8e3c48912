"""Calls on a session queue, so one made from its own tool or `on_output` would wait for itself."""

from contextvars import ContextVar

from ._errors import Error

_within: ContextVar[tuple["Within", ...]] = ContextVar("cloche.within", default=())


class Within:
    """Marks this context, and those copied from it meanwhile, as serving a call of `session`."""

    __slots__ = ("_token", "session")

    def __init__(self, session: object) -> None:
        self.session = session

    def __enter__(self) -> None:
        self._token = _within.set((*_within.get(), self))

    def __exit__(self, *exception: object) -> None:
        # A task that a tool started may outlive the call, and is then free to use the session.
        self.session = None
        _within.reset(self._token)


def refuse_reentry(session: object) -> None:
    for call in _within.get():
        if call.session is session:
            raise Error("a session cannot be used from its own tool or on_output: it is busy")
