"""The sync API."""

import sys
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Self, TypeAlias, Unpack

from . import _native
from ._computer import Command, Files, Ports, Process, as_data, command_params, stopping
from ._errors import Error
from ._greenlets import cooperative
from ._keeping import LocalKeeping, checked_name, new_id
from ._options import AnyPath, Data, Limits, OnOutput, Options, Tools, with_flags
from ._reentry import Within, refuse_reentry
from ._result import Completions, Pending, Result
from ._tools import Dispatcher, Tool, as_tools

if TYPE_CHECKING:
    from ._remote import RemoteSession, Server

#: What does a session's work: this process, or a server.
Handle: TypeAlias = "_native.Session | RemoteSession"


def _take_server(options: Options) -> "Server | None":
    """Takes the keywords `url` and `api_key` out."""
    url, api_key = options.pop("url", None), options.pop("api_key", None)
    if url is None:
        if api_key is not None:
            raise Error("api_key: it is for a server; give its `url` too")
        return None
    from ._remote import Server

    return Server(url, api_key)


def _host_for(options: Options, keep: bool) -> "Server | None":
    """`_take_server`. On this machine, a session that is to be kept gets a name."""
    server = _take_server(options)
    if keep is not False:
        with_flags({}, keep=keep)
        if server is None and not options.get("name"):
            options["name"] = new_id()
    return server


def take_tools(options: Options) -> tuple[Tool, ...]:
    """Turns the keyword `tools` into what the native module reads, and returns that."""
    if (given := options.get("tools")) is None:
        return ()
    options["tools"] = tools = as_tools(given)
    return tools


def run(
    code: str,
    *,
    inputs: Mapping[str, object] | None = None,
    on_output: OnOutput | None = None,
    type_check: bool = False,
    **options: Unpack[Options],
) -> Result:
    """Run `code` in a fresh sandbox. It takes the keywords of `Session` and of `Session.run`."""
    tools = take_tools(options) if options else ()
    host = _take_server(options) or _native
    if type_check is not False:
        with_flags({}, type_check=type_check)
    dispatcher = Dispatcher(tools) if tools else None
    return cooperative(host).run(code, inputs, options, on_output, dispatcher, None, type_check)


def prepare(count: int = 1, **options: Unpack[Options]) -> None:
    """Start `count` jail kernels, so that sessions with the same options open at once.

    `preload` names modules to import beforehand. Each kernel is replaced when it is taken.
    """
    if not isinstance(count, int) or count < 0:
        raise Error(f"count: expected a whole number, not {count!r}")
    if _take_server(options):
        raise Error("url: kernels can be prepared only on this machine")
    take_tools(options)
    _native.prepare({"tier": "jail", **options}, count)


def release_idle_workers() -> None:
    """End the pools' processes, and the loop for async tools if it is idle. Both start again."""
    if tasks := sys.modules.get("cloche._tasks"):
        tasks.background.release()
    _native.release_idle_workers()


class Session:
    """A sandbox whose variables and files last from one call to the next.

    Any thread may call any method. Calls queue, except `interrupt` and `close`. In the native
    tiers, commands, files and ports wait neither for a cell nor for each other.
    """

    def __init__(self, *, keep: bool = False, **options: Unpack[Options]) -> None:
        """With `keep` or a `name`, it is stored from the start, and outlasts any crash."""
        self._tools = take_tools(options)
        server = _host_for(options, keep)
        self._begin(server.open(options, keep) if server else _native.open(options), options)

    def _begin(self, native: Handle, options: Options) -> None:
        self._native = native
        self._keeping = LocalKeeping(options)
        if options.get("name"):
            self._store_at_exit()

    def _store_at_exit(self) -> None:
        """A named native session stores its variables as it closes, which an exit need not do."""
        if isinstance(self._native, _native.Session) and self._native.is_side_by_side():
            weakref.finalize(self, self._native.close)

    @classmethod
    def _adopt(cls, native: Handle, tools: tuple[Tool, ...], options: Options) -> Self:
        session = cls.__new__(cls)
        session._tools = tools
        session._begin(native, options)
        return session

    @classmethod
    def restore(cls, snapshot: Data, *, keep: bool = False, **options: Unpack[Options]) -> Self:
        """Open a snapshot. It carries no authority: grant tools, mounts and hosts again."""
        tools = take_tools(options)
        if server := _host_for(options, keep):
            return cls._adopt(server.restore(snapshot, options, keep), tools, options)
        return cls._adopt(_native.restore(snapshot, options), tools, options)

    @classmethod
    def connect(cls, id: str, **options: Unpack[Options]) -> Self:
        """Open a session that exists, by its `id` or its name.

        Give its `tools` again. A server's session keeps its other options, and one on this machine
        takes them all anew.
        """
        if checked_name("id", id) is None:
            raise Error("id: expected a session's id or name, not None")
        tools = take_tools(options)
        if server := _take_server(options):
            session = cls._adopt(server.connect(id, options), tools, options)
            # One that was open has the tools of its last client.
            if "tools" in options:
                session.set_tools(tools)
            return session
        options["name"] = id
        return cls._adopt(_native.connect(options), tools, options)

    @property
    def id(self) -> str:
        """What `connect` takes."""
        return self._keeping.id if isinstance(self._native, _native.Session) else self._native.id

    def keep(self, name: str | None = None) -> str:
        """Store the session from now on, perhaps under a name. It returns the `id`."""
        refuse_reentry(self)
        if not isinstance(self._native, _native.Session):
            return self._native.keep(checked_name("name", name))
        kept = self._keeping.keep(self._native, checked_name("name", name))
        self._store_at_exit()
        return kept

    def detach(self, name: str | None = None) -> str:
        """`keep`, and close this object alone. It returns the `id`, for `connect`."""
        refuse_reentry(self)
        if not isinstance(self._native, _native.Session):
            return self._native.detach(checked_name("name", name))
        kept = self.keep(name)
        self.close()
        return kept

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, *, remove: bool = False) -> None:
        """Interrupt a running call and end the session. Later calls are errors.

        A named session stays stored, unless you `remove` it.
        """
        if not isinstance(self._native, _native.Session):
            self._native.close(remove)
            return
        cooperative(self._native).close()
        if remove:
            self._keeping.remove()

    def _idle(self) -> Handle:
        refuse_reentry(self)
        return cooperative(self._native)

    def _beside(self) -> Handle:
        return cooperative(self._native) if self._native.is_side_by_side() else self._idle()

    def run(
        self,
        code: str,
        *,
        inputs: Mapping[str, object] | None = None,
        on_output: OnOutput | None = None,
        type_check: bool = False,
        **limits: Unpack[Limits],
    ) -> Result:
        """Run `code`, with `inputs` as global variables. Whatever it does is a `Result`.

        `on_output(stream, text)` gets output as it comes. Ctrl-C interrupts the guest, keeps the
        session, and raises `KeyboardInterrupt`. With `type_check`, code that misuses a tool's types
        has the status "error", and none of it runs.
        """
        native = self._idle()
        call = limits if type_check is False else with_flags(limits, type_check=type_check)
        if not self._tools and on_output is None:
            return native.run(code, inputs, call, None, None, None)
        with Within(self):
            return native.run(code, inputs, call, on_output, Dispatcher(self._tools), None)

    def shell(
        self, command: str, *, on_output: OnOutput | None = None, **limits: Unpack[Limits]
    ) -> Result:
        """Run `command` in the sandbox's lasting bash (native tiers)."""
        native = self._idle()
        with Within(self):
            return native.shell(command, None, limits, on_output, None, None)

    def exec(
        self,
        command: Command,
        *,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        stdin: Data | str = b"",
        on_output: OnOutput | None = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """Run a program with its arguments, or a line for a new bash, to its end (native tiers).

        A limit ends it with all that it has started, and nothing else.
        """
        params = command_params(command, cwd, env)
        native = cooperative(self._native)
        return native.exec(params, as_data(stdin), limits, on_output, stopping.get())

    def spawn(
        self,
        command: Command,
        *,
        cwd: AnyPath | None = None,
        env: Mapping[str, str] | None = None,
        terminal: bool = False,
        rows: int = 24,
        columns: int = 80,
    ) -> Process:
        """Start a process that has no time limit, perhaps on a terminal (native tiers)."""
        size = {"terminal": terminal, "rows": rows, "columns": columns}
        return Process(self, command_params(command, cwd, env) | size)

    def resume(
        self,
        approve: bool | None = None,
        *,
        call: str | None = None,
        reason: str | None = None,
        all: bool = False,
        on_output: OnOutput | None = None,
        **limits: Unpack[Limits],
    ) -> Result:
        """Go on from the tool call that waits for approval. A refusal raises `ToolError` there.

        `call` is the `pending.id` that the answer is for; by default, the call that this object
        last saw. If another call waits, that is an `Error`. `reason` tells the guest why it was
        refused. With `all`, the answer is also for each of `pending.others`. Without `approve`,
        it takes the decision of a server's console, or of `cloche sessions approve|deny`.
        """
        native = self._idle()
        with Within(self):
            dispatcher = Dispatcher(self._tools)
            flagged = with_flags(limits, all=all)
            return native.resume(approve, call, reason, flagged, on_output, dispatcher, None)

    def interrupt(self) -> None:
        """Stop the cell that is running, or if there is none, each `exec`. It returns at once."""
        self._native.interrupt()

    @property
    def pending(self) -> Pending | None:
        """The tool call that waits for `resume`, if any."""
        return self._native.pending()

    @property
    def files(self) -> Files:
        return Files(self)

    @property
    def ports(self) -> Ports:
        return Ports(self)

    @property
    def not_restored(self) -> list[str]:
        """What did not come back when the session was last restored, as in `Result.lost`."""
        return [*self._native.ask("not_restored", {}, None)]

    def describe(self) -> str:
        """Text for a model's prompt: what works here, and typed stubs of the tools."""
        return self._native.describe()

    def complete(self, code: str, cursor: int | None = None) -> Completions:
        """What could be typed at `cursor`, which by default is the end of `code`."""
        if cursor is not None and not 0 <= cursor <= len(code):
            raise Error(f"cursor: expected a position from 0 to {len(code)}, not {cursor}")
        return self._idle().complete(code, len(code) if cursor is None else cursor)

    def set_tools(self, tools: Tools) -> None:
        """Replace the tools, between calls. Variables stay, and `describe` has the new stubs."""
        given = as_tools(tools)
        self._idle().set_tools(given)
        self._tools = given

    def install(self, *specs: AnyPath) -> None:
        """Add packages: requirements, or wheels on the host."""
        self._idle().install(specs)

    def snapshot(self, *, portable: bool = False) -> bytes:
        """The whole state, for `Session.restore`. It works on a paused session too.

        A `portable` one holds its guest as well, so it opens in any state folder.
        """
        return self._idle().snapshot(bool(portable))

    def fork(self) -> Self:
        """An independent session with the same state and the same grants."""
        twin = self._adopt(self._idle().fork(), self._tools, {})
        twin._keeping = self._keeping.of_fork()
        return twin

    def sleep(self) -> None:
        """Give up the session's process now. The next use wakes it."""
        self._idle().sleep()
