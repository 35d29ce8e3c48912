"""Sessions on a `cloche serve`, behind the interface of the native module."""

import contextlib
import os
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _remote_computer
from ._errors import Error
from ._fields import as_bytes, to_pending, to_result
from ._native import StopFlag
from ._options import AnyPath, Data, OnOutput, with_flags
from ._platform import decode_path
from ._remote_call import Request, ToolSlots
from ._remote_line import Address, Line
from ._remote_params import (
    answer_params,
    as_path,
    call_params,
    code_params,
    session_params,
)
from ._remote_socket import Message
from ._result import Completions, FileEntry, Pending, Result
from ._sighting import Sighting
from ._tools import Dispatcher

# What a server allows unless a session asks for fewer.
_MAX_CALLS_IN_FLIGHT = 64


def _slots_for(params: Message) -> ToolSlots:
    return ToolSlots(params["options"].get("max_calls_in_flight", _MAX_CALLS_IN_FLIGHT))


def _keeping(keep: bool) -> Message:
    # An older server knows no such parameter.
    return {"keep": True} if keep else {}


class RemoteSession:
    def __init__(self, line: Line, opened: Message, slots: ToolSlots) -> None:
        self._line, self._slots = line, slots
        # An older server knows no such parameter, and says nothing of it.
        self._at_once = {"at_once": True} if opened.get("side_by_side") else {}
        self._forwards: dict[int, _remote_computer.Forward] = {}
        self._pending: Pending | None = None
        self._sighting = Sighting()
        self._finalizer = weakref.finalize(self, line.abandon)

    @property
    def id(self) -> str:
        if self._line.id is None:
            raise Error("this server is of an earlier release, whose sessions have no ids")
        return self._line.id

    def _open_line(self) -> Line:
        if not self._finalizer.alive:
            raise Error("the session is closed")
        return self._line

    def _ask(self, method: str, **params: object) -> Any:
        return self._open_line().ask(method, params)

    def look(self) -> "RemoteSession":
        """A handle has seen the call that it opens at."""
        self.refresh_pending()
        self.pending()
        return self

    def _call(
        self,
        method: str,
        params: Message,
        limits: Mapping[str, object],
        on_output: OnOutput | None,
        dispatcher: Dispatcher | None,
        stop: StopFlag | None,
    ) -> Result:
        line, params = self._open_line(), params | call_params(limits, on_output)
        self._sighting.starts_code()
        requests: list[Request] = []
        try:
            listeners = on_output, dispatcher, self._slots
            result = to_result(line.ask(method, params, stop, listeners, requests.append))
            self._sighting.saw(result.pending)
            return result
        finally:
            answer = requests and requests[-1].result
            # A call may have been stopped before it could take the session out of its pause, and
            # one whose answer was lost may have paused it.
            is_unsure = (answer and self._pending) or (
                len(requests) > 1 and not line.connection.has_ended
            )
            if answer and answer["status"] != "interrupted":
                self._pending = to_pending(answer["pending"])
            elif is_unsure:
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
            self._line.tell("interrupt", {})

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
        params = {**command, "stdin": stdin} | call_params(limits, on_output)
        return to_result(self._open_line().ask("exec", params, stop, (on_output, None, None)))

    def ask(self, method: str, params: Mapping[str, Any], stop: StopFlag | None) -> Any:
        """As the native module's. What concerns this machine's files and ports is done here."""

        def ask(name: str, /, **fields: object) -> Any:
            return self._open_line().ask(name, fields, None if name == "stream.release" else stop)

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
                return self._open_line().tell(method, {**params})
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
        line, slots = self._open_line(), ToolSlots(self._slots.limit)
        twin = _adopt(line.address, lambda note: line.ask("fork", {}, on_request=note), slots)
        twin._line.tools = line.tools
        return twin.look()

    def sleep(self) -> None:
        self._ask("sleep")

    def describe(self) -> str:
        return str(self._ask("describe", at_once=True))

    def complete(self, code: str, cursor: int) -> Completions:
        found = self._ask("complete", code=code, cursor=cursor)
        return Completions(found["matches"], found["start"], found["end"])

    def set_tools(self, tools: Iterable[object]) -> None:
        described = session_params({"tools": tools})["options"]["tools"]
        self._ask("set_tools", tools=described)
        self._line.tools = described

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

    def keep(self, name: str | None) -> str:
        """Returns its id."""
        self._ask("keep", name=name)
        self._line.is_kept = True
        return self.id

    def detach(self, name: str | None) -> str:
        self._ask("detach", name=name)
        self._close_forwards()
        if self._finalizer.detach():
            self._line.release()
        return self.id

    def _close_forwards(self) -> None:
        while self._forwards:
            self._forwards.popitem()[1].close()

    def close(self, remove: bool = False) -> None:
        self._close_forwards()
        if self._finalizer.detach():
            try:
                self._line.ask("close", {"remove": True} if remove else {})
            except Error:
                # If the connection has ended, so has the session, or else it is stored.
                if remove:
                    raise
            finally:
                self._line.release()


def _adopt(
    address: Address,
    ask: Callable[[Callable[[Request], object]], Message],
    slots: ToolSlots,
    is_own: bool = True,
) -> RemoteSession:
    """`ask` opens the session, and shows its argument each request that it makes."""
    requests: list[Request] = []
    try:
        opened = ask(requests.append)
        line = Line(address, requests[-1].connection, opened, is_own=is_own)
        return RemoteSession(line, opened, slots)
    except BaseException:
        if requests and (late := requests[-1].result):  # Ctrl-C came too late to stop it.
            Line(address, requests[-1].connection, late, is_own=is_own).abandon()
        raise


class Server:
    """Each session, with its forks, has a connection of its own."""

    def __init__(self, url: str, api_key: str | None) -> None:
        key = os.environ.get("CLOCHE_API_KEY", "") if api_key is None else api_key
        if not isinstance(url, str):
            raise Error(f"url: expected text, not {type(url).__name__}")
        if not (isinstance(key, str) and key and key.isascii() and key.isprintable()):
            raise Error("api_key: give the server's key, here or in CLOCHE_API_KEY, as ASCII text")
        self._address = Address(url, key)

    def _start(self, method: str, params: Message, **wanted: str) -> RemoteSession:
        if isinstance(name := params["options"].get("name"), str) and name:
            wanted["name"] = name
        with self._address.connected(**wanted) as connection:

            def ask(note: Callable[[Request], object]) -> Any:
                note(request := Request(connection, method, params))
                return request.wait()

            session = _adopt(self._address, ask, _slots_for(params), is_own=method != "connect")
        session._line.tools = params["options"].get("tools", [])
        return session

    def open(self, options: Mapping[str, object], keep: bool = False) -> RemoteSession:
        session = self._start("open", session_params(options) | _keeping(keep))
        return session.look() if options.get("name") else session

    def restore(
        self, snapshot: Data, options: Mapping[str, object], keep: bool = False
    ) -> RemoteSession:
        params = session_params(options) | _keeping(keep) | {"snapshot": as_bytes(snapshot)}
        return self._start("restore", params).look()

    def connect(self, id: str, options: Mapping[str, object]) -> RemoteSession:
        return self._start("connect", session_params(options) | {"id": id}, session=id).look()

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
        with self._address.connected() as connection:
            slots = _slots_for(params)
            request = Request(connection, "run_once", params, on_output, dispatcher, slots)
            return to_result(request.wait(stop))
