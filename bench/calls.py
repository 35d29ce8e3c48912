"""What the Python SDK's calls cost, against a round trip on a socket."""

import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator

import cloche

from .figures import Figure, relative, time_within
from .timing import time_each
from .workloads import TOOL_CALLS, WORK, check, step

ECHO = "import socket\ns = socket.socket(fileno=0)\nwhile data := s.recv(1): s.send(data)"


def time_round_trip() -> float:
    ours, theirs = socket.socketpair()
    with theirs, subprocess.Popen([sys.executable, "-c", ECHO], stdin=theirs.fileno()), ours:

        def round_trip() -> None:
            ours.send(b"x")
            ours.recv(1)

        return time_each(round_trip, batch=1000)


def time_interrupt(session: cloche.Session) -> float:
    """From `interrupt()` on one thread to the return of `run` on another."""
    sent: list[float] = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        session.interrupt()

    timer = threading.Timer(0.02, interrupt)
    timer.start()
    result = session.run("while True: pass")
    ended = time.perf_counter()
    timer.join()
    if (result.status, result.state) != ("interrupted", "kept"):
        raise RuntimeError(f"an interrupted loop gave {result}")
    return ended - sent[0]


def measure() -> Iterator[Figure]:
    trip = time_round_trip()
    fresh = time_each(lambda: check(cloche.run("1+1").value, 2), batch=200)
    yield relative("fresh sandbox, `1+1`", fresh, "socket round trip", trip, 12)
    with cloche.Session(tools=[step]) as session:
        code, right = WORK["python"].tool_loop
        loop = time_each(lambda: check(session.run(code).value, right), batch=3)
        yield relative("tool call", loop / TOOL_CALLS, "socket round trip", trip, 2)
        median = statistics.median(time_interrupt(session) for _ in range(31))
    yield time_within("interrupt, median", median, 0.01)
