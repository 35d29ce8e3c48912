"""The way to one session on a server. For a kept session, it outlasts each connection."""

import contextlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ._errors import Error
from ._native import StopFlag
from ._options import OnOutput
from ._remote_call import Request, ToolSlots
from ._remote_socket import Connection, Message, UnreachableError
from ._tables import libraries
from ._tools import Dispatcher

#: How long a server has to come back.
_RECONNECT_SECONDS = 30
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1.0
#: A connection that has been quiet for longer may have died unnoticed.
_TRUSTED_SECONDS = 0.05
_CELLS = ("run", "resume")
#: To send these twice does no harm.
_REPEATABLE = (
    *("complete", "describe", "history", "not_restored", "outcome", "pending", "set_tools"),
    *("snapshot", "files.list", "files.read", "files.stat"),
)


class Address(NamedTuple):
    url: str
    key: str

    @contextlib.contextmanager
    def connected(self, **wanted: str) -> Iterator[Connection]:
        connection = Connection(self.url, self.key, **wanted)
        token = connection.hold()
        try:
            # An older server ignores this.
            connection.send(method="accept", params={"libraries": libraries()})
            yield connection
        finally:
            connection.release(token)


class _Place(NamedTuple):
    connection: Connection
    #: What the session is called on that connection.
    number: int
    hold: object


class Line:
    """Any thread may call any method."""

    def __init__(
        self, address: Address, connection: Connection, opened: Message, *, is_own: bool
    ) -> None:
        """Unless it `is_own`, the session does not end when this is dropped."""
        self.address = address
        #: An older server gives none.
        self.id: str | None = opened.get("id")
        self.is_kept = bool(opened.get("kept"))
        #: Their descriptions, for a server that has started again.
        self.tools: object = []
        self._is_own = is_own
        self._place = _Place(connection, opened["session"], connection.hold())
        self._connecting = threading.Lock()

    @property
    def connection(self) -> Connection:
        return self._place.connection

    def tell(self, method: str, params: Message) -> None:
        """Sends a notification. It neither waits nor connects."""
        connection, number, _ = self._place
        connection.send(method=method, params={**params, "session": number})

    def release(self) -> None:
        self._place.connection.release(self._place.hold)

    def abandon(self) -> None:
        """For a finalizer, which must not wait."""
        if os.getpid() == self.connection.owner:
            if self.is_kept or self._is_own:
                self.tell("detach" if self.is_kept else "close", {})
            self.release()

    def ask(
        self,
        method: str,
        params: Message,
        stop: StopFlag | None = None,
        listeners: tuple[OnOutput | None, Dispatcher | None, ToolSlots | None] = (None, None, None),
        on_request: Callable[[Request], object] = lambda _: None,
    ) -> Any:
        """A cell is sent once. If its answer is lost, the server is asked how it ended."""
        if self.is_kept and method in _CELLS:
            params = {**params, "token": secrets.token_hex(16)}
        deadline = None
        while True:
            try:
                connection, number, _ = self._reach(stop, 0 if method == "close" else None)
            except Error as problem:
                if method == "outcome":
                    raise Error(f"the call's outcome is unknown: {problem}") from None
                raise
            request = Request(connection, method, {**params, "session": number}, *listeners)
            on_request(request)
            try:
                return request.wait(stop)
            except Error:
                deadline = deadline or time.monotonic() + _RECONNECT_SECONDS
                if not (request.is_lost and self.is_kept and time.monotonic() < deadline):
                    raise
                if "token" in params:
                    method, params = "outcome", {"token": params["token"]}
                elif method not in _REPEATABLE:
                    raise

    def _reach(self, stop: StopFlag | None, patience: float | None) -> _Place:
        place = self._place
        if not self.is_kept or os.getpid() != place.connection.owner:
            return place
        if place.connection.quiet_seconds > _TRUSTED_SECONDS:
            with contextlib.suppress(Error):
                Request(place.connection, "version", {}).wait(stop)
        if place.connection.has_ended:
            with self._connecting:
                if self._place is place:
                    self._reconnect(stop, _RECONNECT_SECONDS if patience is None else patience)
        return self._place

    def _reconnect(self, stop: StopFlag | None, patience: float) -> None:
        deadline, pause = time.monotonic() + patience, _FIRST_PAUSE_SECONDS
        params = {"id": self.id, "options": {"tools": self.tools}}
        while True:
            request = None
            try:
                with self.address.connected(session=str(self.id)) as connection:
                    request = Request(connection, "connect", params)
                    place = _Place(connection, request.wait(stop)["session"], connection.hold())
            except Error as problem:
                may_pass = isinstance(problem, UnreachableError) or (request and request.is_lost)
                if not may_pass or time.monotonic() >= deadline or (stop and stop.is_set()):
                    raise
                time.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
            else:
                self.release()
                self._place = place
                return
