"""Several replicas of `cloche serve` on the loopback address."""

import contextlib
import dataclasses
import itertools
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from support.serve import PATIENCE, Server, serving
from support.tenants import make_key


def eventually(condition: Callable[[], object], interval: float = 0.05) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(interval)


@contextlib.contextmanager
def reserved_port() -> Iterator[int]:
    """The kernel gives it to nobody else meanwhile, but a server may ask for it by its number."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def present(server: Server) -> int:
    """How many replicas it sees, or 0 while it misses one."""
    lines = server.request("GET", "/metrics").body.decode().splitlines()
    series = dict(line.split() for line in lines if line.startswith("cloche_replicas_"))
    return int(series["cloche_replicas_present"]) if series["cloche_replicas_away"] == "0" else 0


class Replicas(contextlib.ExitStack):
    """They share a folder of keys, and each keeps its port and its state through a restart."""

    def __init__(self, folder: Path, *flags: str, env: dict[str, str] | None = None) -> None:
        super().__init__()
        self.folder, self.env = folder, env
        (folder / "keys").mkdir()
        self.ports = [self.enter_context(reserved_port()) for _ in range(3)]
        self.flags = [*flags, "--keys", str(folder / "keys")]
        self.flags += [f"--peer=127.0.0.1:{port}" for port in self.ports]
        self.servers: dict[int, Server] = {}

    def __getitem__(self, number: int) -> Server:
        return self.servers[number]

    def __iter__(self) -> Iterator[Server]:
        return iter(self.servers.values())

    def tenant(self, name: str) -> list[Server]:
        """The replicas, as the holder of a new key reaches them."""
        key = make_key(self.folder, name)
        return [dataclasses.replace(server, key=key) for server in self]

    def start(self, *numbers: int) -> None:
        """Returns once all see each other."""
        for number in numbers:
            flags = [*self.flags, "--state-dir", str(self.folder / str(number))]
            started = serving(*flags, env=self.env, port=self.ports[number])
            self.servers[number] = self.enter_context(started)
        eventually(lambda: all(present(server) == len(self.ports) for server in self))


def _pump(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_WR)


@contextlib.contextmanager
def balancing(replicas: Replicas) -> Iterator[Server]:
    """As a Service does, it gives each connection to the next replica that listens."""
    turns = itertools.count()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            first = next(turns) % len(replicas.ports)
            for port in replicas.ports[first:] + replicas.ports[:first]:
                with socket.socket() as replica:
                    if replica.connect_ex(("127.0.0.1", port)) == 0:
                        for end in replica, self.request:
                            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        ends = (self.request, replica)
                        threading.Thread(target=_pump, args=ends, daemon=True).start()
                        _pump(replica, self.request)
                        return

    class Service(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 128

    with Service(("127.0.0.1", 0), Relay) as service:
        threading.Thread(target=service.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield dataclasses.replace(
                replicas[0], url=f"http://127.0.0.1:{service.server_address[1]}"
            )
        finally:
            service.shutdown()
