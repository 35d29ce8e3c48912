"""A server with many tenants: the sessions that it keeps, and what one's flood costs another.

`python -m bench.tenants COUNT` keeps another number of sessions.
"""

import contextlib
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.synchronize import Event

import cloche

from .figures import GIB, Figure, duration, size
from .host import CLOCHE, family, memory_of
from .server_process import serving

TENANTS, SESSIONS = 100, 10_000
FLOODERS, CELLS = 16, 3000
#: What each of the flooding tenant's sessions runs, over and over.
FLOODS = {"requests": "1", "busy cells": "for _ in range(10**7): pass"}


def make_key(state: str, name: str) -> str:
    command = [str(CLOCHE), "keys", "create", name, "--state-dir", state]
    return subprocess.check_output(command, text=True).strip()


@contextlib.contextmanager
def killed_afterwards(state: str) -> Iterator[tuple[str, int]]:
    """Yields a server's URL and its process id."""
    with serving(state) as (url, server):
        try:
            yield url, server.pid
        finally:
            server.kill()


def measure_kept(state: str, count: int) -> Iterator[Figure]:
    keys = [make_key(state, f"tenant-{number}") for number in range(TENANTS)]

    def keep(number: int) -> str:
        session = cloche.Session(url=url, api_key=keys[number % TENANTS])
        session.run(f"number = {number}")
        return session.detach()

    def check(number: int) -> None:
        session = cloche.Session.connect(ids[number], url=url, api_key=keys[number % TENANTS])
        assert session.run("number").value == number
        session.detach()

    def memory() -> int:
        return sum(memory_of(process, "Pss") for process in family(pid))

    with ThreadPoolExecutor(4) as pool:
        with killed_afterwards(state) as (url, pid):
            ids = list(pool.map(keep, range(count)))
            before = memory()
        began = time.monotonic()
        with killed_afterwards(state) as (url, pid):
            check(count - 1)
            back = time.monotonic() - began
            list(pool.map(check, range(count)))
            most = max(before, memory())
    kept = f"{count:,} kept wasm sessions of {TENANTS} tenants"
    yield Figure(f"{kept}: the server and its workers", size(most), "< 1 GiB", most < GIB)
    yield Figure("from a start after kill -9 to a cell in one", duration(back), "< 5 s", back < 5)


def flood(url: str, key: str, code: str, started: Event) -> None:
    def repeat(_: int) -> None:
        with cloche.Session(url=url, api_key=key) as session:
            while True:
                started.set()
                session.run(code)

    # A real tenant's client is on another machine, and takes none of this one's CPU.
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with ThreadPoolExecutor(FLOODERS) as pool:
        list(pool.map(repeat, range(FLOODERS)))


def slow_cell(session: cloche.Session) -> float:
    """The 99th percentile."""
    times = []
    for _ in range(CELLS):
        began = time.perf_counter()
        session.run("sum(range(1000))")
        times.append(time.perf_counter() - began)
        time.sleep(0.002)
    return statistics.quantiles(times, n=100)[98]


def measure_floods(state: str) -> Iterator[Figure]:
    quiet, loud = make_key(state, "quiet"), make_key(state, "loud")
    spawn = multiprocessing.get_context("spawn")
    with killed_afterwards(state) as (url, _), cloche.Session(url=url, api_key=quiet) as session:
        alone = slow_cell(session)
        for name, code in FLOODS.items():
            started = spawn.Event()
            flooder = spawn.Process(target=flood, args=(url, loud, code, started))
            flooder.start()
            try:
                assert started.wait(60)
                time.sleep(1)
                beside = slow_cell(session)
                assert flooder.is_alive()
            finally:
                flooder.kill()
                flooder.join()
            yield Figure(
                f"a cell's 99th percentile beside {FLOODERS} sessions of a tenant with {name}",
                f"{duration(beside)}, {beside / alone:.2f}x its {duration(alone)} alone",
                "<= 3x",
                beside <= 3 * alone,
            )


def measure(count: int = SESSIONS) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as state:
        yield from measure_floods(state)
    with tempfile.TemporaryDirectory() as state:
        yield from measure_kept(state, count)


if __name__ == "__main__":
    for figure in measure(int(sys.argv[1]) if sys.argv[1:] else SESSIONS):
        print(f"{figure.name}: {figure.shown}")
