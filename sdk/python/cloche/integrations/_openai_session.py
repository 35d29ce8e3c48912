"""A native session as a sandbox session of the OpenAI Agents SDK."""

import contextlib
import io
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from agents.sandbox import errors
from agents.sandbox.session import BaseSandboxSession, SandboxSessionState, pty_types
from agents.sandbox.session.pty_types import PtyExecUpdate
from agents.sandbox.session.tar_workspace import (
    validate_workspace_tar_for_extraction,
    workspace_tar_exclude_args,
)
from agents.sandbox.session.workspace_payloads import coerce_write_payload
from agents.sandbox.types import ExecResult, ExposedPortEndpoint, User
from agents.sandbox.util.tar_utils import UnsafeTarMemberError, prepare_tar_bytes_for_hydration

from .._async_computer import AsyncPort, AsyncProcess
from .._async_session import AsyncSession
from .._errors import Error
from ._writing import write


class ClocheSandboxSessionState(SandboxSessionState):
    type: Literal["cloche"] = "cloche"


class _Started(NamedTuple):
    process: AsyncProcess
    has_terminal: bool


@contextlib.contextmanager
def _running(command: Sequence[str | Path]) -> Iterator[None]:
    try:
        yield
    except Error as problem:
        raise errors.ExecTransportError(
            command=command, cause=problem, message=str(problem)
        ) from problem


class ClocheSandboxSession(BaseSandboxSession):
    """`ClocheSandboxClient` makes these."""

    def __init__(self, state: SandboxSessionState, live: dict[uuid.UUID, AsyncSession]) -> None:
        self.state = state
        self._live = live
        self._session = live[state.session_id]
        self._processes: dict[int, _Started] = {}
        self._ports: dict[int, AsyncPort] = {}

    async def running(self) -> bool:
        is_live = self._live.get(self.state.session_id) is self._session
        return is_live and self.state.workspace_root_ready

    async def _prepare_backend_workspace(self) -> None:
        try:
            await self._session.files.mkdir(self.state.manifest.root)
        except Error as problem:
            root = self._workspace_root_path()
            raise errors.WorkspaceStartError(path=root, cause=problem) from problem

    async def _shutdown_backend(self) -> None:
        if self._live.get(self.state.session_id) is self._session:
            del self._live[self.state.session_id]
        await self._session.close()

    async def _exec_internal(
        self, *command: str | Path, timeout: float | None = None
    ) -> ExecResult:
        env = await self.state.manifest.environment.resolve()
        with _running(command):
            done = await self._session.exec(
                command, cwd=self.state.manifest.root, env=env, timeout=timeout
            )
        if done.status == "timeout":
            raise errors.ExecTimeoutError(command=command, timeout_s=timeout)
        if "files" in done.lost:
            raise errors.ExecTransportError(command=command, message="the sandbox has ended")
        return ExecResult(
            stdout=done.stdout.encode(), stderr=done.stderr.encode(), exit_code=done.exit_code
        )

    async def _validate_path_access(self, path: Path | str, *, for_write: bool = False) -> Path:
        return Path(await self._validate_remote_path_access(path, for_write=for_write))

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        if user is not None:
            await self._check_read_with_exec(path, user=user)
        inside = await self._validate_path_access(path)
        try:
            return io.BytesIO(await self._session.files.read(inside))
        except FileNotFoundError as problem:
            raise errors.WorkspaceReadNotFoundError(path=path, cause=problem) from problem
        except Error as problem:
            raise errors.WorkspaceArchiveReadError(path=path, cause=problem) from problem

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        content = coerce_write_payload(path=path, data=data).stream.read()
        inside = await self._validate_path_access(path, for_write=True)
        as_user = self._prepare_exec_command(shell=False, user=user)
        try:
            await write(self._session, inside.as_posix(), content, *as_user)
        except (Error, OSError) as problem:
            raise errors.WorkspaceArchiveWriteError(path=inside, cause=problem) from problem

    async def persist_workspace(self) -> io.IOBase:
        root, archive = self._workspace_root_path(), f"/tmp/.cloche-{uuid.uuid4().hex}.tar"
        excluded = " ".join(workspace_tar_exclude_args(self))
        try:
            done = await self._session.exec(f"tar {excluded} -cf {archive} .", cwd=root)
            # With 1, tar says that a running process changed a file meanwhile.
            if done.exit_code > 1:
                raise errors.WorkspaceArchiveReadError(path=root, context={"stderr": done.stderr})
            return io.BytesIO(await self._session.files.read(archive))
        except Error as problem:
            raise errors.WorkspaceArchiveReadError(path=root, cause=problem) from problem
        finally:
            with contextlib.suppress(Error):
                await self._session.files.remove(archive)

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        root = self._workspace_root_path()
        archive = coerce_write_payload(path=root, data=data).stream.read()
        try:
            mounted = self._mount_relpaths_within_workspace()
            if not validate_workspace_tar_for_extraction(archive, protected=mounted):
                return
            await self._session.files.mkdir(root)
            done = await self._session.exec(
                ["tar", "-xpf", "-"], cwd=root, stdin=prepare_tar_bytes_for_hydration(archive)
            )
        except (Error, UnsafeTarMemberError) as problem:
            raise errors.WorkspaceArchiveWriteError(path=root, cause=problem) from problem
        if done.status != "ok":
            raise errors.WorkspaceArchiveWriteError(path=root, context={"stderr": done.stderr})

    async def _resolve_exposed_port(self, port: int) -> ExposedPortEndpoint:
        try:
            if port not in self._ports:
                self._ports[port] = await self._session.ports.forward(port)
        except Error as problem:
            raise errors.ExposedPortUnavailableError(
                port=port,
                exposed_ports=self.state.exposed_ports,
                reason="backend_unavailable",
                cause=problem,
            ) from problem
        return ExposedPortEndpoint(self._ports[port].host, self._ports[port].port)

    def supports_pty(self) -> bool:
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        arguments = self._prepare_exec_command(*command, shell=shell, user=user)
        env = await self.state.manifest.environment.resolve()
        with _running(command):
            if len(self._processes) >= pty_types.PTY_PROCESSES_MAX:
                await self._drop_one()
            root = self.state.manifest.root
            process = await self._session.spawn(arguments, cwd=root, env=env, terminal=tty)
            number = pty_types.allocate_pty_process_id(set(self._processes))
            self._processes[number] = _Started(process, tty)
            if not tty:
                await process.close_stdin()
            wait_ms = 10_000 if yield_time_s is None else int(yield_time_s * 1000)
            return await self._update(number, process, wait_ms, max_output_tokens)

    async def pty_write_stdin(
        self,
        *,
        session_id: int,
        chars: str,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        started = self._resolve_pty_session_entry(
            pty_processes=self._processes, session_id=session_id
        )
        if chars and not started.has_terminal:
            # The framework's tool knows this case by these words.
            raise RuntimeError("stdin is not available for this process")
        self._processes[session_id] = self._processes.pop(session_id)
        with _running(["write_stdin"]):
            try:
                await started.process.write(chars)
            except Error:
                if await started.process.is_running():
                    raise
            wait_ms = pty_types.resolve_pty_write_yield_time_ms(
                yield_time_ms=int((yield_time_s or 0) * 1000), input_empty=not chars
            )
            return await self._update(session_id, started.process, wait_ms, max_output_tokens)

    async def pty_terminate_all(self) -> None:
        while self._processes:
            await self._processes.popitem()[1].process.__aexit__()

    async def _drop_one(self) -> None:
        """The one that has been unused for longest, and if possible one that has ended."""
        known = list(self._processes.items())
        ended = [number for number, each in known if not await each.process.is_running()]
        if dropped := self._processes.pop(ended[0] if ended else known[0][0], None):
            await dropped.process.__aexit__()

    async def _update(
        self, number: int, process: AsyncProcess, wait_ms: int, max_tokens: int | None
    ) -> PtyExecUpdate:
        result = await process.wait(pty_types.clamp_pty_yield_time_ms(wait_ms) / 1000)
        text, tokens = pty_types.truncate_text_by_tokens(await process.read(0), max_tokens)
        if result.status == "timeout":
            return PtyExecUpdate(number, text.encode(), None, tokens)
        self._processes.pop(number, None)
        return PtyExecUpdate(None, text.encode(), result.exit_code, tokens)
