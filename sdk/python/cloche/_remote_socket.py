"""A WebSocket to `cloche serve`, which carries JSON-RPC as docs/reference/rpc.md describes it."""

import contextlib
import itertools
import json
import os
import threading
import time
from queue import SimpleQueue
from typing import Any, TypeAlias
from urllib.parse import urlencode, urlsplit

from . import _native
from ._errors import Error
from ._platform import keep_alive

try:
    from websockets.exceptions import InvalidStatus, WebSocketException
    from websockets.sync.client import ClientConnection, connect
except ImportError:
    raise Error("url: it needs the package `websockets`; install cloche[remote]") from None

Message: TypeAlias = dict[str, Any]
#: Gets the messages that belong to one request. Its response is the last.
Inbox: TypeAlias = SimpleQueue[Message]

CANCEL = "$/cancelRequest"
_SCHEMES = {"http": "ws", "https": "wss", "ws": "ws", "wss": "wss"}
_CONNECT_SECONDS = 30
_PASSING_STATUSES = (429, 502, 503, 504)


class UnreachableError(Error):
    """No connection could be made, for a reason that may pass."""


def _address(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _SCHEMES and parts.hostname and parts.port != 0 and not parts.username:
            path = parts.path.rstrip("/").removesuffix("/rpc")
            return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{path}/rpc"
    raise Error("url: expected http://HOST:PORT or https://HOST, with the key in `api_key`")


def _reason_in(refusal: InvalidStatus) -> str:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return f": {json.loads(refusal.response.body)['message']}"
    return ""


def _open(address: str, query: str, key: str, held: contextlib.ExitStack) -> ClientConnection:
    try:
        opening = connect(
            f"{address}?{query}" if query else address,
            additional_headers={"Authorization": f"Bearer {key}"},
            compression=None,
            proxy=None,
            open_timeout=_CONNECT_SECONDS,
            ping_interval=None,
            max_size=None,
        )
        return held.enter_context(opening)
    except InvalidStatus as refusal:
        status = refusal.response.status_code
        cure = "; check `api_key` or CLOCHE_API_KEY" if status == 401 else ""
        kind = UnreachableError if status in _PASSING_STATUSES else Error
        raise kind(
            f"{address} refused the connection with status {status}{cure or _reason_in(refusal)}"
        ) from None
    except (OSError, WebSocketException) as problem:
        raise UnreachableError(f"cannot connect to {address}: {problem}") from None


class Connection:
    """Any thread may call any method, and none of them waits for the network.

    It ends once all who `hold` it have let go, and every request has its response.
    """

    def __init__(self, url: str, key: str, **wanted: str) -> None:
        """`wanted` tells one of several replicas which session the connection is for."""
        self._address = _address(url)
        self._held = contextlib.ExitStack()
        self._socket = _open(self._address, urlencode(wanted, errors="replace"), key, self._held)
        keep_alive(self._socket.socket)
        assert self._socket.response is not None
        self._largest = int(self._socket.response.headers.get("Cloche-Max-Request", 2**63))
        self.owner = os.getpid()
        self._ids = itertools.count(1)
        self._inboxes: dict[int, Inbox] = {}
        self._holders: set[object] = set()
        self._failure: str | None = None
        self._last_heard = time.monotonic()
        # A thread does the sending, so that Ctrl-C cannot cut a message short. No lock is taken on
        # the way there, so that a finalizer may send too. None asks whether the end has come.
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        for work in self._read, self._write:
            threading.Thread(target=work, name="cloche-remote", daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._failure is not None

    @property
    def quiet_seconds(self) -> float:
        return time.monotonic() - self._last_heard

    def hold(self) -> object:
        """A token for `release`."""
        self._holders.add(token := object())
        return token

    def release(self, token: object) -> None:
        self._holders.discard(token)
        self._outbox.put(None)

    def send(self, **message: object) -> None:
        text = _native.encode_message({"jsonrpc": "2.0", **message})
        if len(text) > self._largest:
            raise Error(
                f"the message has {len(text)} bytes, and the server takes at most {self._largest}"
            )
        if self._failure is None:
            self._outbox.put(text)

    def request(self, method: str, params: Message) -> tuple[int, Inbox]:
        if os.getpid() != self.owner:
            raise Error(
                "a session belongs to the process that opened it; open another after a fork"
            )
        number = next(self._ids)
        inbox = self._inboxes[number] = Inbox()
        try:
            if self._failure is not None:
                raise Error(self._failure)
            self.send(id=number, method=method, params=params)
        except Error:
            self._inboxes.pop(number, None)
            raise
        return number, inbox

    def has_answered(self, number: int) -> bool:
        """Whether the response is, or has been, in the request's inbox."""
        return number not in self._inboxes

    def _write(self) -> None:
        with self._held, contextlib.suppress(WebSocketException, OSError):
            while True:
                if (text := self._outbox.get()) is not None:
                    self._socket.send(text, text=True)
                elif self._failure is not None or not (self._holders or self._inboxes):
                    return

    def _read(self) -> None:
        try:
            while True:
                self._route(_native.decode_message(self._socket.recv(decode=False)))
        except Exception as problem:
            self._failure = (
                f"the connection to {self._address} has ended, and its sessions are gone unless "
                f"they are kept: {problem}"
            )
        self._outbox.put(None)
        for number in list(self._inboxes):
            self._deliver({"id": number, "error": {"message": self._failure}, "is_lost": True})

    def _deliver(self, response: Message) -> None:
        if inbox := self._inboxes.get(response["id"]):
            inbox.put(response)
        self._inboxes.pop(response["id"], None)
        if not self._holders:
            self._outbox.put(None)

    def _route(self, message: Message) -> None:
        self._last_heard = time.monotonic()
        if "method" not in message:
            if message["id"] is None:
                raise Error(message["error"]["message"])
            self._deliver(message)
        elif message["method"] == CANCEL:
            # It does not say which call it belongs to. The others ignore it.
            for each in list(self._inboxes.values()):
                each.put(message)
        elif inbox := self._inboxes.get(message["params"]["call"]):
            inbox.put(message)
