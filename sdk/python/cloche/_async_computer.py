"""`Files`, `Process` and `Ports`, to be awaited."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ._computer import Port, Process, Time
from ._errors import Error
from ._options import AnyPath, Data
from ._platform import SIGKILL
from ._result import FileEntry, FileStatus, Result

if TYPE_CHECKING:
    from ._async_session import AsyncSession

T = TypeVar("T")


class AsyncFiles:
    """`Files`, to be awaited."""

    __slots__ = ("_session",)

    def __init__(self, session: "AsyncSession") -> None:
        self._session = session

    async def read(self, path: AnyPath) -> bytes:
        return await self._session._use_files(lambda files: files.read(path))

    async def write(self, path: AnyPath, data: Data | str) -> None:
        await self._session._use_files(lambda files: files.write(path, data), changes=True)

    async def remove(self, path: AnyPath) -> None:
        await self._session._use_files(lambda files: files.remove(path), changes=True)

    async def stat(self, path: AnyPath) -> FileStatus:
        return await self._session._use_files(lambda files: files.stat(path))

    async def mkdir(self, path: AnyPath) -> None:
        await self._session._use_files(lambda files: files.mkdir(path), changes=True)

    async def move(self, path: AnyPath, to: AnyPath) -> None:
        await self._session._use_files(lambda files: files.move(path, to), changes=True)

    async def upload(self, source: AnyPath, path: AnyPath = ".") -> None:
        await self._session._use_files(lambda files: files.upload(source, path), changes=True)

    async def download(self, path: AnyPath, target: AnyPath) -> None:
        await self._session._use_files(lambda files: files.download(path, target))

    async def list(self, path: AnyPath = ".") -> list[FileEntry]:
        return await self._session._use_files(lambda files: files.list(path))


class AsyncProcess:
    """`Process`, to be awaited. Cancelling a wait leaves the process running."""

    def __init__(self, session: "AsyncSession", process: Process) -> None:
        self._session, self._process = session, process
        self.pid = process.pid

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with contextlib.suppress(Error):
            await self.kill()
            await self.wait()

    async def __aiter__(self) -> AsyncIterator[str]:
        while text := await self.read():
            yield text

    async def _use(self, job: Callable[[Process], T]) -> T:
        return await self._session._use_beside(lambda _: job(self._process))

    async def is_running(self) -> bool:
        return await self._use(lambda process: process.running)

    async def write(self, data: Data | str) -> None:
        await self._use(lambda process: process.write(data))

    async def close_stdin(self) -> None:
        await self._use(Process.close_stdin)

    async def output(self) -> str:
        return await self._use(Process.output)

    async def read(self, timeout: Time | None = None) -> str:
        return await self._use(lambda process: process.read(timeout))

    async def wait(self, timeout: Time | None = None) -> Result:
        return await self._use(lambda process: process.wait(timeout))

    async def kill(self, signal: int = SIGKILL) -> None:
        await self._use(lambda process: process.kill(signal))

    async def resize(self, rows: int, columns: int) -> None:
        await self._use(lambda process: process.resize(rows, columns))


class AsyncPort:
    """`Port` for `async with`. It opens there, or when it is awaited."""

    host = Port.host
    port: int
    url: str

    def __init__(self, opening: Callable[[], Awaitable[Port]]) -> None:
        self._opening = opening
        self._opened: Port | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Self:
        self._opened = self._opened or await self._opening()
        self.port, self.url = self._opened.port, self._opened.url
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._opened:
            self._opened.close()


class AsyncPorts:
    """`Ports`, to be awaited."""

    __slots__ = ("_session",)

    def __init__(self, session: "AsyncSession") -> None:
        self._session = session

    async def wait(self, port: int, timeout: Time | None = None) -> None:
        await self._session._use_beside(lambda session: session.ports.wait(port, timeout))

    def forward(self, port: int, host_port: int = 0) -> AsyncPort:
        use = self._session._use_beside
        return AsyncPort(lambda: use(lambda session: session.ports.forward(port, host_port)))
