"""Sessions on a `cloche serve`, behind the interface of the native module."""

import contextlib
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import _remote_computer
from ._errors import Error
from ._fields import as_bytes, to_pending, to_result
from ._native import StopFlag
from ._options import AnyPath, Data, OnOutput, with_flags
from ._platform import decode_path
from ._remote_call import Request, ToolSlots
from ._remote_params import (
    answer_params,
    as_path,
    call_params,
    code_params,
    session_params,
)
from ._remote_socket import Connection, Message
from ._result import Completions, FileEntry, Pending, Result
from ._sighting import Sighting
from ._tables import libraries
from ._tools import Dispatcher

# What a server allows unless a session asks for fewer.
_MAX_CALLS_IN_FLIGHT = 64


def _slots_for(params: Message) -> ToolSlots:
    return ToolSlots(params["options"].get("max_calls_in_flight", _MAX_CALLS_IN_FLIGHT))


def _abandon(connection: Connection, number: int, token: object) -> None:
    """Closes a session without waiting."""
    if os.getpid() == connection.owner:
        connection.send(method="close", params={"session": number})
        connection.release(token)


def _start(
    connection: Connection, method: str, params: Message, slots: ToolSlots
) -> "RemoteSession":
    request = Request(connection, method, params)
    try:
        session = RemoteSession(connection, request.wait(), slots)
    except BaseException:
        if request.result:  # Ctrl-C came too late to stop it.
            _abandon(connection, request.result["session"], None)
        raise
    if method != "open":
        session.refresh_pending()
        session.pending()  # A handle has seen the call that it opens at.
    return session


class RemoteSession:
    def __init__(self, connection: Connection, opened: Message, slots: ToolSlots) -> None:
        number = opened["session"]
        self._connection, self._number, self._slots = connection, number, slots
        # An older server knows no such parameter, and says nothing of it.
        self._at_once = {"at_once": True} if opened.get("side_by_side") else {}
        self._forwards: dict[int, _remote_computer.Forward] = {}
        self._pending: Pending | None = None
        self._sighting = Sighting()
        self._token = connection.hold()
        self._finalizer = weakref.finalize(self, _abandon, connection, number, self._token)

    def _with_session(self, params: Message) -> Message:
        if not self._finalizer.alive:
            raise Error("the session is closed")
        return {**params, "session": self._number}

    def _ask(self, method: str, **params: object) -> Any:
        return Request(self._connection, method, self._with_session(params)).wait()

    def _call(
        self,
        method: str,
        params: Message,
        limits: Mapping[str, object],
        on_output: OnOutput | None,
        dispatcher: Dispatcher | None,
        stop: StopFlag | None,
    ) -> Result:
        params = self._with_session(params | call_params(limits, on_output))
        self._sighting.starts_code()
        request = Request(self._connection, method, params, on_output, dispatcher, self._slots)
        try:
            result = to_result(request.wait(stop))
            self._sighting.saw(result.pending)
            return result
        finally:
            if request.result and request.result["status"] != "interrupted":
                self._pending = to_pending(request.result["pending"])
            elif request.result and self._pending:
                # It may have been stopped before it could take the session out of its pause.
                with contextlib.suppress(Error):
                    self.refresh_pending()

    def run(
        self,
        code: str,
        inputs: Mapping[str, object] | None,
        limits: Mapping[str, object],
        *listeners: Any,
    ) -> Result:
        return self._call("run", code_params(code, inputs), limits, *listeners)

    def shell(
        self, code: str, inputs: None, limits: Mapping[str, object], *listeners: Any
    ) -> Result:
        return self._call("run", code_params(code, inputs) | {"shell": True}, limits, *listeners)

    def resume(
        self,
        approve: bool | None,
        call: str | None,
        reason: str | None,
        limits: Mapping[str, object],
        *listeners: Any,
    ) -> Result:
        params = answer_params(approve, self._sighting.call_for(approve, call), reason)
        return self._call("resume", params, limits, *listeners)

    def interrupt(self) -> None:
        if self._finalizer.alive:
            self._connection.send(method="interrupt", params={"session": self._number})

    def interrupt_cell(self) -> None:
        """There is nothing to do: the call's stop flag cancels its own request."""

    def exec(
        self,
        command: Mapping[str, object],
        stdin: Data,
        limits: Mapping[str, object],
        on_output: OnOutput | None,
        stop: StopFlag | None,
    ) -> Result:
        params = self._with_session({**command, "stdin": stdin} | call_params(limits, on_output))
        return to_result(Request(self._connection, "exec", params, on_output).wait(stop))

    def ask(self, method: str, params: Mapping[str, Any], stop: StopFlag | None) -> Any:
        """As the native module's. What concerns this machine's files and ports is done here."""

        def ask(name: str, /, **fields: object) -> Any:
            request = Request(self._connection, name, self._with_session(fields))
            return request.wait(None if name == "stream.release" else stop)

        match method:
            case "files.upload":
                return _remote_computer.upload(ask, **params)
            case "files.download":
                return _remote_computer.download(ask, **params)
            case "ports.forward":
                return self._forward(**params)
            case "ports.release":
                if forward := self._forwards.pop(params["forward"], None):
                    forward.close()
                return None
            case "process.release":
                # A finalizer asks for it, and must not wait.
                return self._connection.send(method=method, params=self._with_session({**params}))
        return ask(method, **params)

    def _forward(self, port: int, host_port: int) -> Message:
        # It fails as a forward would, but for the lack of a listener in the guest.
        with contextlib.suppress(TimeoutError):
            self._ask("ports.wait", port=port, timeout=0)
        forward = _remote_computer.Forward(self._ask, port, host_port)
        self._forwards[id(forward)] = forward
        return {"forward": id(forward), "port": forward.port}

    def is_side_by_side(self) -> bool:
        return bool(self._at_once)

    def refresh_pending(self) -> None:
        self._pending = to_pending(self._ask("pending"))

    def pending(self) -> Pending | None:
        pending = self._pending
        self._sighting.saw(pending)
        return pending

    def snapshot(self, portable: bool) -> bytes:
        # An older server knows no such parameter.
        return bytes(self._ask("snapshot", **({"portable": True} if portable else {})))

    def fork(self) -> "RemoteSession":
        return _start(
            self._connection, "fork", self._with_session({}), ToolSlots(self._slots.limit)
        )

    def sleep(self) -> None:
        self._ask("sleep")

    def describe(self) -> str:
        return str(self._ask("describe", at_once=True))

    def complete(self, code: str, cursor: int) -> Completions:
        found = self._ask("complete", code=code, cursor=cursor)
        return Completions(found["matches"], found["start"], found["end"])

    def set_tools(self, tools: Iterable[object]) -> None:
        self._ask("set_tools", **session_params({"tools": tools})["options"])

    def install(self, specs: Iterable[AnyPath]) -> None:
        self._ask("install", packages=[as_path(spec) for spec in specs])

    def read_file(self, path: AnyPath) -> bytes:
        return bytes(self._ask("files.read", path=as_path(path), **self._at_once))

    def write_file(self, path: AnyPath, data: Data) -> None:
        self._ask("files.write", path=as_path(path), data=as_bytes(data), **self._at_once)

    def list_files(self, path: AnyPath) -> list[FileEntry]:
        entries = self._ask("files.list", path=as_path(path), **self._at_once)
        return [
            FileEntry(
                decode_path(entry.get("exact_name", entry["name"])), entry["type"], entry["size"]
            )
            for entry in entries
        ]

    def remove_file(self, path: AnyPath) -> None:
        self._ask("files.remove", path=as_path(path), **self._at_once)

    def close(self) -> None:
        while self._forwards:
            self._forwards.popitem()[1].close()
        if self._finalizer.detach():
            try:
                # If the connection has ended, so has the session.
                with contextlib.suppress(Error):
                    Request(self._connection, "close", {"session": self._number}).wait()
            finally:
                self._connection.release(self._token)


class Server:
    """Each session, with its forks, has a connection of its own."""

    def __init__(self, url: str, api_key: str | None) -> None:
        key = os.environ.get("CLOCHE_API_KEY", "") if api_key is None else api_key
        if not isinstance(url, str):
            raise Error(f"url: expected text, not {type(url).__name__}")
        if not (isinstance(key, str) and key and key.isascii() and key.isprintable()):
            raise Error("api_key: give the server's key, here or in CLOCHE_API_KEY, as ASCII text")
        self._url, self._key = url, key

    @contextlib.contextmanager
    def _connected(self) -> Iterator[Connection]:
        connection = Connection(self._url, self._key)
        token = connection.hold()
        try:
            # An older server ignores this.
            connection.send(method="accept", params={"libraries": libraries()})
            yield connection
        finally:
            connection.release(token)

    def open(self, options: Mapping[str, object]) -> RemoteSession:
        params = session_params(options)
        with self._connected() as connection:
            return _start(connection, "open", params, _slots_for(params))

    def restore(self, snapshot: Data, options: Mapping[str, object]) -> RemoteSession:
        params = session_params(options) | {"snapshot": as_bytes(snapshot)}
        with self._connected() as connection:
            return _start(connection, "restore", params, _slots_for(params))

    def run(
        self,
        code: str,
        inputs: Mapping[str, object] | None,
        options: Mapping[str, object],
        on_output: OnOutput | None,
        dispatcher: Dispatcher | None,
        stop: StopFlag | None,
        type_check: bool,
    ) -> Result:
        params = code_params(code, inputs) | session_params(options)
        params |= call_params(with_flags({}, type_check=type_check), on_output)
        with self._connected() as connection:
            slots = _slots_for(params)
            request = Request(connection, "run_once", params, on_output, dispatcher, slots)
            return to_result(request.wait(stop))
