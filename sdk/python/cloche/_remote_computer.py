"""Trees and ports between this machine and a session on a server, over that server's streams."""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import _native
from ._errors import Error

#: Makes a request of the session.
Ask = Callable[..., Any]

_PIECE = 256 << 10


@contextlib.contextmanager
def _stream(ask: Ask, method: str, **params: object) -> Iterator[int]:
    number = ask(method, **params)
    try:
        yield number
    finally:
        with contextlib.suppress(Error):
            ask("stream.release", stream=number)


def upload(ask: Ask, host_path: bytes, path: bytes) -> None:
    with contextlib.closing(_native.read_tree(host_path)) as tree:
        # A source that is not there is an error before anything is asked of the server.
        data = tree.read()
        name = os.path.basename(host_path)
        with _stream(ask, "files.open_upload", path=path, name=name) as number:
            while data:
                ask("stream.write", stream=number, data=data)
                data = tree.read()
            ask("stream.write", stream=number, end=True)


def download(ask: Ask, host_path: bytes, path: bytes) -> None:
    with (
        _stream(ask, "files.open_download", path=path) as number,
        contextlib.closing(_native.write_tree(host_path, path)) as tree,
    ):
        while data := ask("stream.read", stream=number):
            tree.write(data)
        tree.finish()


class Forward:
    """Listens on the loopback, and joins each connection to a port of the guest."""

    def __init__(self, ask: Ask, port: int, host_port: int) -> None:
        self._ask, self._guest_port = ask, port
        try:
            self._listener = socket.create_server(("127.0.0.1", host_port))
        except (OSError, OverflowError, TypeError) as problem:
            raise Error(f"cannot listen on the host's port {host_port}: {problem}") from None
        self.port: int = self._listener.getsockname()[1]
        self._clients: set[socket.socket] = set()
        self._closed = False
        _start(self._accept)

    def close(self) -> None:
        self._closed = True
        for each in (self._listener, *self._clients):
            _cut(each)
        if sys.platform != "linux":  # Elsewhere, only this ends the wait for a connection.
            self._listener.close()

    def _accept(self) -> None:
        with self._listener, contextlib.suppress(OSError):
            while True:
                _start(self._serve, self._listener.accept()[0])

    def _serve(self, client: socket.socket) -> None:
        self._clients.add(client)
        if self._closed:
            _cut(client)
        with (
            client,
            contextlib.suppress(Error, OSError),
            _stream(self._ask, "ports.connect", port=self._guest_port) as number,
        ):
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = _start(self._pass_answers, number, client)
            # A server may answer without reading all that it was sent.
            with contextlib.suppress(Error):
                while data := client.recv(_PIECE):
                    self._ask("stream.write", stream=number, data=data)
                self._ask("stream.write", stream=number, end=True)
            while answers.is_alive() and not self._closed:
                answers.join(0.1)
        self._clients.discard(client)

    def _pass_answers(self, number: int, client: socket.socket) -> None:
        try:
            while data := self._ask("stream.read", stream=number):
                client.sendall(data)
            client.shutdown(socket.SHUT_WR)
        except (Error, OSError):
            _cut(client)


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(None, work, "cloche-port", arguments, daemon=True)
    thread.start()
    return thread


def _cut(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
