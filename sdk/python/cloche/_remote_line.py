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
    *("complete", "describe", "history", "not_restored", "pending", "set_tools"),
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
    #: Which opening of the session this is.
    instance: str | None

    @classmethod
    def of(cls, connection: Connection, opened: Message) -> "_Place":
        return cls(connection, opened["session"], connection.hold(), opened.get("instance"))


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
        self._place = _Place.of(connection, opened)
        self._connecting = threading.Lock()

    @property
    def connection(self) -> Connection:
        return self._place.connection

    def tell(self, method: str, params: Message) -> None:
        """Sends a notification. It neither waits nor connects."""
        place = self._place
        place.connection.send(method=method, params={**params, "session": place.number})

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
        """If a cell's answer is lost, the server is asked what has become of it."""
        deadline = None
        # While it is set, this asks for the outcome of that cell.
        lost: Message | None = None
        while True:
            try:
                place = self._reach(stop, 0 if method == "close" else None)
            except Error as problem:
                if lost:
                    raise Error(f"the call's outcome is unknown: {problem}") from None
                raise
            token = {"token": secrets.token_hex(16)} if self.is_kept and method in _CELLS else {}
            fields = (lost or params | token) | {"session": place.number}
            asked = "outcome" if lost else method
            try:
                request = Request(place.connection, asked, fields, *listeners)
            except Error:
                # If the connection has ended just now, nothing has been sent.
                is_here = os.getpid() == place.connection.owner
                if self.is_kept and is_here and place.connection.has_ended:
                    continue
                raise
            on_request(request)
            try:
                return request.wait(stop)
            except Error:
                deadline = deadline or time.monotonic() + _RECONNECT_SECONDS
                if lost and request.errno_name == "ENOMSG":
                    lost = None
                elif not (request.is_lost and self.is_kept and time.monotonic() < deadline):
                    raise
                elif token:
                    lost = lost or {**token, "instance": place.instance}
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
                    place = _Place.of(connection, request.wait(stop))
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
