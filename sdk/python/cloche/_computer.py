"""What makes a session a whole computer: its files, its processes and its ports."""

import contextlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from ._errors import Error
from ._fields import as_bytes, as_exact_path, built, to_result
from ._native import StopFlag
from ._options import AnyPath, Data
from ._platform import SIGKILL, decode_path, guest_signal
from ._result import FileEntry, FileStatus, Result

if TYPE_CHECKING:
    from ._session import Handle, Session

#: A program with its arguments, or a line for the guest's bash.
Command: TypeAlias = str | Sequence[AnyPath]
#: Seconds, or text such as "500ms".
Time: TypeAlias = float | str | timedelta

#: Set on a thread that works for an async caller, who may cancel.
stopping: ContextVar[StopFlag | None] = ContextVar("cloche.stopping", default=None)


def command_params(
    command: Command, cwd: AnyPath | None, env: Mapping[str, str] | None
) -> dict[str, object]:
    params: dict[str, object] = {"cwd": cwd and decode_path(as_exact_path(cwd)), "env": env}
    if isinstance(command, str):
        return params | {"command": as_exact_path(command)}
    if isinstance(command, bytes) or not isinstance(command, Sequence) or not command:
        raise Error("command: expected a line for the shell, or a program and its arguments")
    return params | {"arguments": [as_exact_path(argument) for argument in command]}


def as_data(data: Data | str) -> bytes:
    return data.encode() if isinstance(data, str) else as_bytes(data)


def _seconds(timeout: Time | None) -> object:
    return timeout.total_seconds() if isinstance(timeout, timedelta) else timeout


def _release(handle: "Handle", method: str, params: Mapping[str, object]) -> None:
    # If the session has closed, there is nothing left to release.
    with contextlib.suppress(Error):
        handle.ask(method, params, None)


class Files:
    """A session's files. Paths are the guest's, relative to /work."""

    __slots__ = ("_session",)

    def __init__(self, session: "Session") -> None:
        self._session = session

    def _ask(self, method: str, **paths: AnyPath) -> Any:
        params = {key: as_exact_path(path) for key, path in paths.items()}
        return self._session._beside().ask(f"files.{method}", params, stopping.get())

    def read(self, path: AnyPath) -> bytes:
        return self._session._beside().read_file(path)

    def write(self, path: AnyPath, data: Data | str) -> None:
        """Make or replace the file, and any missing folders above it. Text is saved as UTF-8."""
        self._session._beside().write_file(path, data.encode() if isinstance(data, str) else data)

    def remove(self, path: AnyPath) -> None:
        """Remove a file, or a folder with all that is in it."""
        self._session._beside().remove_file(path)

    def stat(self, path: AnyPath) -> FileStatus:
        status: FileStatus = built(FileStatus, self._ask("stat", path=path))
        return status

    def mkdir(self, path: AnyPath) -> None:
        """Make the folder, and any missing ones above it. One that is there is no error."""
        self._ask("mkdir", path=path)

    def move(self, path: AnyPath, to: AnyPath) -> None:
        """Rename a file or a folder, and make any missing folders above `to`."""
        self._ask("move", path=path, to=to)

    def upload(self, source: AnyPath, path: AnyPath = ".") -> None:
        """Copy a file or a tree of this machine to `path`, with its modes, times and links."""
        self._ask("upload", host_path=source, path=path)

    def download(self, path: AnyPath, target: AnyPath) -> None:
        """Copy a file or a tree to `target` on this machine. Nothing outside that is written."""
        self._ask("download", host_path=target, path=path)

    def list(self, path: AnyPath = ".") -> list[FileEntry]:
        """The folder's entries, sorted by name."""
        return self._session._beside().list_files(path)


class Process:
    """A process that runs beside all else, until it or its session ends. `with` kills it."""

    #: As the guest sees it.
    pid: int

    def __init__(self, session: "Session", params: Mapping[str, object]) -> None:
        self._session = session
        started = session._native.ask("spawn", params, stopping.get())
        self.pid, self._name = started["pid"], {"process": started["process"]}
        weakref.finalize(self, _release, session._native, "process.release", self._name)

    def __repr__(self) -> str:
        return f"<cloche.Process {self.pid}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with contextlib.suppress(Error):
            self.kill()
            self.wait()

    def __iter__(self) -> Iterator[str]:
        """What `read` gives, until the process has ended."""
        return iter(self.read, "")

    def _ask(self, method: str, **params: object) -> Any:
        return self._session._native.ask(f"process.{method}", self._name | params, stopping.get())

    @property
    def running(self) -> bool:
        return bool(self._ask("output", text=False)["running"])

    def write(self, data: Data | str) -> None:
        """Send it input. This waits while the process is far behind."""
        self._ask("write", data=as_data(data))

    def close_stdin(self) -> None:
        self._ask("write", end=True)

    def output(self) -> str:
        """All of its output so far, of both streams. Beyond `max_output` the middle is left out."""
        return str(self._ask("output")["text"])

    def read(self, timeout: Time | None = None) -> str:
        """Wait for output that no `read` has returned. It is empty after `timeout` or the end."""
        return str(self._ask("read", timeout=_seconds(timeout)))

    def wait(self, timeout: Time | None = None) -> Result:
        """Wait for its end. After `timeout` the status is "timeout", and the process goes on."""
        return to_result(self._ask("wait", timeout=_seconds(timeout)))

    def kill(self, signal: int = SIGKILL) -> None:
        """Signal its group. SIGKILL also ends all that it has started."""
        self._ask("kill", signal=guest_signal(signal))

    def resize(self, rows: int, columns: int) -> None:
        """Change the size of its terminal."""
        self._ask("resize", rows=rows, columns=columns)


class Port:
    """A port on this machine's loopback that leads to one of the guest's, until it is closed."""

    host = "127.0.0.1"
    port: int
    #: Such as "http://127.0.0.1:49152".
    url: str

    def __init__(self, session: "Session", port: int, host_port: int) -> None:
        self._session = session
        params = {"port": port, "host_port": host_port}
        opened = session._native.ask("ports.forward", params, stopping.get())
        self.port, self._name = opened["port"], {"forward": opened["forward"]}
        self.url = f"http://{self.host}:{self.port}"

    def __repr__(self) -> str:
        return f"<cloche.Port {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop listening, and cut the connections. The session's end does so too."""
        _release(self._session._native, "ports.release", self._name)


class Ports:
    """The ports on a session's loopback."""

    __slots__ = ("_session",)

    def __init__(self, session: "Session") -> None:
        self._session = session

    def wait(self, port: int, timeout: Time | None = None) -> None:
        """Return once something listens there. After `timeout` the error is a `TimeoutError`."""
        params = {"port": port, "timeout": _seconds(timeout)}
        self._session._native.ask("ports.wait", params, stopping.get())

    def forward(self, port: int, host_port: int = 0) -> Port:
        """Make it reachable from this machine, on `host_port` or on any that is free."""
        return Port(self._session, port, host_port)
