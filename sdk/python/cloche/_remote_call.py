"""One request to a server, and what it asks of this process meanwhile: output and tools."""

import contextlib
import ctypes
import errno
import threading
from collections.abc import Callable
from queue import Empty
from types import CoroutineType
from typing import Any

from ._errors import Error, ToolCancelled, failure_message, request_error
from ._native import StopFlag
from ._options import OnOutput
from ._remote_socket import CANCEL, Connection, Message
from ._tools import Dispatcher
from ._values import give_way

_TOOL_FAILED = -32000
# How often a waiting thread looks at its stop flag, and lets Python handle signals.
_POLL_SECONDS = 0.05
# How long tools that have just been cancelled get to return, before they count as stuck.
_PATIENCE_SECONDS = 0.1


def _raise_in(thread: int, exception: type[BaseException]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(exception))


class ToolSlots:
    """Holds one session's tools to its `max_calls_in_flight`.

    The server forgets a tool when its call ends, and cannot know that it still runs here.
    """

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._free = threading.Semaphore(limit)
        self._holders: set[ToolRun] = set()

    def take(self, run: "ToolRun") -> None:
        while not self._free.acquire(timeout=_PATIENCE_SECONDS):
            if run.cancelled():
                raise ToolCancelled
            if sum(holder.cancelled() for holder in list(self._holders)) == self.limit:
                raise Error(
                    f"no tool can start: {self.limit} from earlier calls are still running "
                    "(max_calls_in_flight)"
                )
        self._holders.add(run)

    def give_back(self, run: "ToolRun") -> None:
        if run in self._holders:
            self._holders.remove(run)
            self._free.release()


class ToolRun:
    """Answers one `tool` request. The first of an answer and a cancellation counts."""

    def __init__(self, connection: Connection, number: int, running: dict[int, "ToolRun"]) -> None:
        self._connection, self._number, self._running = connection, number, running
        self._lock = threading.Lock()
        self._cancelled = False
        self._on_cancel: Callable[[], object] | None = None
        running[number] = self

    def start(self, dispatcher: Dispatcher | None, params: Message, slots: ToolSlots) -> None:
        # A thread of its own, so that a `ToolCancelled` that comes late can hit no other tool.
        arguments = dispatcher, params, slots
        try:
            threading.Thread(None, self._run, "cloche-tool", arguments, daemon=True).start()
        except RuntimeError as problem:
            self.reject(problem)

    def _run(self, dispatcher: Dispatcher, params: Message, slots: ToolSlots) -> None:
        thread = threading.get_ident()
        with contextlib.suppress(ToolCancelled):
            try:
                slots.take(self)
                try:
                    self.on_cancel(lambda: _raise_in(thread, ToolCancelled))
                    result = dispatcher(params["name"], params["arguments"], params["extra"])
                finally:
                    with self._lock:
                        self._on_cancel = None
                    # One that came late is raised here. Withdrawing it would leave a flag set in
                    # Python 3.11, under which any profiler or debugger loops for ever.
                    give_way()
                if isinstance(result, CoroutineType):
                    dispatcher.schedule(result, self)
                else:
                    self.resolve(result)
            except BaseException as exception:
                self.reject(exception)
        slots.give_back(self)

    def resolve(self, result: object) -> None:
        try:
            self._answer(result=result)
        except Exception as problem:
            self.reject(problem)

    def reject(self, exception: BaseException) -> None:
        # The detour replaces lone surrogates, which an error's message cannot hold.
        text = failure_message(exception).encode(errors="replace").decode()
        try:
            self._answer(error={"code": _TOOL_FAILED, "message": text})
        except Error as too_large:
            self._answer(error={"code": _TOOL_FAILED, "message": str(too_large)})

    def _answer(self, **outcome: object) -> None:
        if not self._cancelled:
            self._connection.send(id=self._number, **outcome)
        self._running.pop(self._number, None)

    def cancelled(self) -> bool:
        return self._cancelled

    def on_cancel(self, callback: Callable[[], object]) -> None:
        with self._lock:
            self._on_cancel = callback
            if self._cancelled:
                callback()

    def cancel(self) -> None:
        self._running.pop(self._number, None)
        with self._lock:
            self._cancelled = True
            if self._on_cancel is not None:
                self._on_cancel()


class Request:
    """Sends a request. `wait` then serves it on the caller's thread, as a local call does."""

    def __init__(
        self,
        connection: Connection,
        method: str,
        params: Message,
        on_output: OnOutput | None = None,
        dispatcher: Dispatcher | None = None,
        slots: ToolSlots | None = None,
    ) -> None:
        self._connection, self._method = connection, method
        self._on_output, self._dispatcher = on_output, dispatcher
        self._slots = slots
        self._tools: dict[int, ToolRun] = {}
        self._cancelled = False
        self._response: Message | None = None
        self._number, self._inbox = connection.request(method, params)

    @property
    def connection(self) -> Connection:
        return self._connection

    @property
    def result(self) -> Any:
        """None unless the request has succeeded."""
        return self._response and self._response.get("result")

    @property
    def is_lost(self) -> bool:
        """Whether the connection ended before the server's answer came."""
        return bool(self._response and self._response.get("is_lost"))

    def wait(self, stop: StopFlag | None = None) -> Any:
        """An exception of `on_output` or of a signal stops the request, and is then raised."""
        try:
            response = self._serve(stop)
        except BaseException:
            self._cancel()
            self._on_output = None
            self._serve(None)
            raise
        finally:
            for tool in list(self._tools.values()):
                tool.cancel()
        if (error := response.get("error")) is None:
            return self.result
        code = getattr(errno, error.get("data", {}).get("errno", ""), None)
        raise request_error(self._method, code, error["message"])

    def _cancel(self) -> None:
        if not self._cancelled:
            self._cancelled = True
            self._connection.send(method=CANCEL, params={"id": self._number})

    def _serve(self, stop: StopFlag | None) -> Message:
        while self._response is None:
            if stop is not None and stop.is_set():
                self._cancel()
            try:
                message = self._inbox.get(timeout=_POLL_SECONDS)
            except Empty:
                if self._connection.has_answered(self._number) and self._inbox.empty():
                    # A signal's exception came between taking the response and keeping it.
                    self._response = {}
                continue
            self._take(message)
        return self._response

    def _take(self, message: Message) -> None:
        method, params = message.get("method"), message.get("params", {})
        if method is None:
            self._response = message
        elif method == "tool" and self._slots is not None:
            run = ToolRun(self._connection, message["id"], self._tools)
            run.start(self._dispatcher, params, self._slots)
        elif method == "output":
            if "id" in message:
                self._connection.send(id=message["id"], result=None)
            if self._on_output is not None:
                self._on_output(params["stream"], params["text"])
        elif method == CANCEL and (tool := self._tools.get(params["id"])):
            tool.cancel()
