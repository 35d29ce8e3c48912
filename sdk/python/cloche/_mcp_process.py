"""A `cloche rpc` process, whose MCP client reaches the servers of one `mcp_tools`."""

import contextlib
import itertools
import os
import subprocess
import threading
from concurrent.futures import Future, InvalidStateError
from pathlib import Path
from typing import Any

from . import _native
from ._errors import Error

_SECONDS_TO_END = 30


def _program() -> str:
    """The command is below the prefix that this package was installed to."""
    prefixes = Path(__file__).absolute().parents[1:5]
    beside = (each / "bin" / "cloche" for each in prefixes if (each / "libexec/cloche").is_dir())
    return os.environ.get("CLOCHE_PROGRAM") or str(next(filter(Path.exists, beside), "cloche"))


class McpProcess:
    """Any thread may call any method."""

    def __init__(self) -> None:
        try:
            # In a session of its own, so that Ctrl-C is this program's to handle.
            self._process = subprocess.Popen(
                [_program(), "rpc"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as problem:
            cure = "mcp_tools needs that program, on Linux; name it in CLOCHE_PROGRAM"
            raise Error(f"cannot start Cloche ({problem}); {cure}") from None
        self._owner = os.getpid()
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Any]] = {}
        self._writing = threading.Lock()
        self._failure: str | None = None
        self._reader = threading.Thread(target=self._read, name="cloche-mcp", daemon=True)
        self._reader.start()

    def request(self, method: str, **params: object) -> Future[Any]:
        """It fails with an `Error`. Cancelling it cancels the request."""
        if os.getpid() != self._owner:
            raise Error(
                "MCP tools belong to the process that opened them; open others after a fork"
            )
        number = next(self._ids)
        message = _native.encode_message(
            {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        )
        answer = self._waiting[number] = Future[Any]()
        answer.add_done_callback(lambda _: self._forget(number))
        if self._failure is None:
            self._send(message)
        else:
            self._settle({"id": number, "error": {"message": self._failure}})
        return answer

    def close(self) -> None:
        """Ends the servers, and waits for that."""
        if os.getpid() != self._owner:
            return
        self._failure = self._failure or "the MCP servers have been closed"
        assert self._process.stdin is not None
        with self._writing, contextlib.suppress(OSError):
            self._process.stdin.close()
        if threading.current_thread() is self._reader:  # A finalizer may run on any thread.
            return
        try:
            self._process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:  # A fork of this program holds its input open.
            self._process.kill()
            self._process.wait()
        self._reader.join()

    def _forget(self, number: int) -> None:
        if self._waiting.pop(number).cancelled():
            cancel = {"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": number}}
            self._send(_native.encode_message(cancel))

    def _send(self, message: bytes) -> None:
        assert self._process.stdin is not None
        # If the process has ended, the reader fails whatever waits.
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._process.stdin.write(message + b"\n")
            self._process.stdin.flush()

    def _settle(self, response: dict[str, Any]) -> None:
        if answer := self._waiting.get(response["id"]):
            with contextlib.suppress(InvalidStateError):
                if "error" in response:
                    answer.set_exception(Error(response["error"]["message"]))
                else:
                    answer.set_result(response["result"])

    def _read(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as lines, contextlib.suppress(Error):
            for line in lines:
                self._settle(_native.decode_message(line))
        self._failure = self._failure or "Cloche's MCP client has ended"
        for number in list(self._waiting):
            self._settle({"id": number, "error": {"message": self._failure}})
