"""The async API: the sync one, on other threads."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import inspect
from collections.abc import Callable, Mapping
from typing import Self, TypeVar, Unpack

from . import _native
from ._async_computer import AsyncFiles, AsyncPorts, AsyncProcess
from ._computer import Command, Files, stopping
from ._greenlets import cooperative
from ._lane import Lane
from ._options import AnyPath, Data, Limits, OnOutput, Options, Stream, Tools, with_flags
from ._reentry import Within, refuse_reentry
from ._result import Completions, Pending, Result
from ._session import Handle, Session, take_tools
from ._sighting import Sighting
from ._tools import Dispatcher, as_tools

T = TypeVar("T")
NativeCall = Callable[[Handle, OnOutput | None, Dispatcher, _native.StopFlag], Result]


def _on_loop(on_output: OnOutput, stop: _native.StopFlag) -> OnOutput:
    """Calls `on_output` on the running loop. The guest waits for it, so output cannot pile up."""
    loop = asyncio.get_running_loop()

    async def deliver(stream: Stream, text: str) -> None:
        if inspect.isawaitable(outcome := on_output(stream, text)):
            await outcome

    def forward(stream: Stream, text: str) -> None:
        delivery = asyncio.run_coroutine_threadsafe(deliver(stream, text), loop)
        while not concurrent.futures.wait([delivery], 0.02).done:
            if stop.is_set() or loop.is_closed():
                delivery.cancel()
                return
        delivery.result()

    return forward


class AsyncSession:
    """`Session` for asyncio. Cancelling a task stops its own call, and keeps the session.

    It opens in the background: a fault in that is raised by `async with`, or by the first call.
    Async tools and `on_output` run on the caller's loop.
    """

    def __init__(self, *, keep: bool = False, **options: Unpack[Options]) -> None:
        take_tools(options)
        self._lane = Lane()
        self._sighting = sighting = Sighting()

        def open_session() -> Session:
            opened = Session(keep=keep, **options)
            sighting.saw(opened.pending)
            return opened

        self._opening = self._lane.submit(open_session)

    @classmethod
    def _adopt(cls, opened: Session) -> Self:
        session = cls.__new__(cls)
        session._lane, session._sighting = Lane(), Sighting()
        session._sighting.saw(opened.pending)
        session._opening = concurrent.futures.Future()
        session._opening.set_result(opened)
        return session

    @classmethod
    async def restore(
        cls, snapshot: Data, *, keep: bool = False, **options: Unpack[Options]
    ) -> Self:
        """Open a snapshot. It carries no authority: grant tools, mounts and hosts again."""
        return cls._adopt(await asyncio.to_thread(Session.restore, snapshot, keep=keep, **options))

    @classmethod
    async def connect(cls, id: str, **options: Unpack[Options]) -> Self:
        """As `Session.connect`."""
        return cls._adopt(await asyncio.to_thread(Session.connect, id, **options))

    @property
    def id(self) -> str:
        """What `connect` takes."""
        return self._opening.result().id

    async def keep(self, name: str | None = None) -> str:
        """As `Session.keep`."""
        return await self._use(lambda session: session.keep(name))

    async def detach(self, name: str | None = None) -> str:
        """As `Session.detach`."""
        return await self._use(lambda session: session.detach(name))

    async def __aenter__(self) -> Self:
        await self._use(lambda _: None)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self, *, remove: bool = False) -> None:
        """As `Session.close`."""

        def close() -> None:
            if self._opening.exception() is None:
                self._opening.result().close(remove=remove)

        # A lane of its own, since it must not wait behind the call that it is to interrupt.
        await asyncio.shield(asyncio.wrap_future(Lane().submit(close)))

    async def _use(self, job: Callable[[Session], T]) -> T:
        refuse_reentry(self)
        return await asyncio.wrap_future(self._lane.submit(lambda: job(self._opening.result())))

    async def _use_beside(
        self,
        job: Callable[[Session], T],
        stop: _native.StopFlag | None = None,
        is_followed: bool = False,
    ) -> T:
        """Runs `job` beside the lane. With `is_followed`, the lane's later jobs wait for it."""
        stop = stop or _native.StopFlag()
        context = contextvars.copy_context()
        context.run(stopping.set, stop)
        work = Lane().submit(lambda: context.run(job, self._opening.result()))
        if is_followed:
            self._lane.submit(lambda: concurrent.futures.wait([work]))
        try:
            return await asyncio.wrap_future(work)
        except asyncio.CancelledError:
            if not work.cancel():
                stop.set()
                with contextlib.suppress(Exception):
                    await asyncio.wrap_future(work)
            raise

    async def _use_files(self, job: Callable[[Files], T], changes: bool = False) -> T:
        is_open = self._opening.done() and self._opening.exception() is None
        if is_open and self._opening.result()._native.is_side_by_side():
            return await self._use_beside(lambda session: job(session.files), None, changes)
        return await self._use(lambda session: job(session.files))

    async def _call(self, call: NativeCall, on_output: OnOutput | None) -> Result:
        refuse_reentry(self)
        stop = _native.StopFlag()
        self._sighting.starts_code()
        with Within(self):
            dispatcher = Dispatcher((), asyncio.get_running_loop())
            forward = _on_loop(on_output, stop) if callable(on_output) else on_output

            def perform() -> Result:
                # Only now, since a `set_tools` may have been queued before this call.
                opened = self._opening.result()
                dispatcher.use(opened._tools)
                return call(cooperative(opened._native), forward, dispatcher, stop)

            job = self._lane.submit(perform)
            try:
                result = await asyncio.wrap_future(job)
            except asyncio.CancelledError:
                if not job.cancel():
                    # The flag holds even if the guest has yet to start; the interrupt is prompt.
                    stop.set()
                    self._lane.while_running(job, self._interrupt_cell)
                    with contextlib.suppress(Exception):
                        await asyncio.wrap_future(job)
                raise
        self._sighting.saw(result.pending)
        return result

    async def run(
        self,
        code: str,
        *,
        inputs: Mapping[str, object] | None = None,
        on_output: OnOutput | None = None,
        type_check: bool = False,
        **limits: Unpack[Limits],
    ) -> Result:
        """As `Session.run`. `on_output` may be async."""
        flagged = with_flags(limits, type_check=type_check)
        return await self._call(
            lambda native, *rest: native.run(code, inputs, flagged, *rest), on_output
        )

    async def shell(
        self, command: str, *, on_output: OnOutput | None = None, **limits: Unpack[Limits]
    ) -> Result:
        """As `Session.shell`."""
        return await self._call(
            lambda native, *rest: native.shell(command, None, limits, *rest), on_output
        )

    async def exec(
        self,
        command: Command,
        *,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Data | str = b"",
        on_output: OnOutput | None = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """As `Session.exec`. Cancelling the task ends the command. `on_output` may be async."""
        stop = _native.StopFlag()
        forward = _on_loop(on_output, stop) if callable(on_output) else on_output
        return await self._use_beside(
            lambda session: session.exec(
                command, cwd=cwd, env=env, stdin=stdin, on_output=forward, **limits
            ),
            stop,
        )

    async def spawn(
        self,
        command: Command,
        *,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        terminal: bool = False,
        rows: int = 24,
        columns: int = 80,
    ) -> AsyncProcess:
        """As `Session.spawn`."""
        process = await self._use_beside(
            lambda session: session.spawn(
                command, cwd=cwd, env=env, terminal=terminal, rows=rows, columns=columns
            )
        )
        return AsyncProcess(self, process)

    async def resume(
        self,
        approve: bool | None = None,
        *,
        call: str | None = None,
        reason: str | None = None,
        all: bool = False,
        on_output: OnOutput | None = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """As `Session.resume`."""
        call = self._sighting.call_for(approve, call)
        flagged = with_flags(limits, all=all)
        return await self._call(
            lambda native, *rest: native.resume(approve, call, reason, flagged, *rest), on_output
        )

    def _interrupt_cell(self) -> None:
        if self._opening.done() and self._opening.exception() is None:
            self._opening.result()._native.interrupt_cell()

    def interrupt(self) -> None:
        """Stop the cell that is running, or if there is none, each `exec`. It returns at once."""
        if self._opening.done() and self._opening.exception() is None:
            self._opening.result().interrupt()

    @property
    def pending(self) -> Pending | None:
        """The tool call that waits for `resume`, if any."""
        pending = self._opening.result().pending
        self._sighting.saw(pending)
        return pending

    @property
    def files(self) -> AsyncFiles:
        return AsyncFiles(self)

    @property
    def ports(self) -> AsyncPorts:
        return AsyncPorts(self)

    @property
    def not_restored(self) -> list[str]:
        """As `Session.not_restored`."""
        return self._opening.result().not_restored

    def describe(self) -> str:
        """Text for a model's prompt: what works here, and typed stubs of the tools."""
        return self._opening.result().describe()

    async def complete(self, code: str, cursor: int | None = None) -> Completions:
        """What could be typed at `cursor`, which by default is the end of `code`."""
        return await self._use(lambda session: session.complete(code, cursor))

    async def set_tools(self, tools: Tools) -> None:
        """As `Session.set_tools`."""
        given = as_tools(tools)
        await self._use(lambda session: session.set_tools(given))

    async def install(self, *specs: AnyPath) -> None:
        """Add packages: requirements, or wheels on the host."""
        await self._use(lambda session: session.install(*specs))

    async def snapshot(self, *, portable: bool = False) -> bytes:
        """As `Session.snapshot`."""
        return await self._use(lambda session: session.snapshot(portable=portable))

    async def fork(self) -> Self:
        """An independent session with the same state and the same grants."""
        return self._adopt(await self._use(Session.fork))

    async def sleep(self) -> None:
        """Give up the session's process now. The next use wakes it."""
        await self._use(Session.sleep)
