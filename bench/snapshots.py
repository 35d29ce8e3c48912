"""Durable sessions."""

import contextlib
import os
from collections.abc import Callable, Iterator

import cloche

from .figures import GIB, KIB, Figure, relative, size_under
from .host import PYTHON, children, memory_of, printing_one
from .timing import time_each, time_in_turns

SMALL = "import json\nrows = [{'id': i} for i in range(100)]\ndef count(): return len(rows)\nn = 0"
IDLE_SESSIONS = 10_000


def expect(session: cloche.Session, code: str, right: object) -> None:
    if (result := session.run(code)).value != right:
        raise RuntimeError(f"{code!r} gave {result}")


def measure_copies() -> Iterator[Figure]:
    python = time_each(printing_one(PYTHON, "-I"), batch=1, batches=40)

    def figure(name: str, action: Callable[[], None]) -> Figure:
        return relative(name, time_each(action, batch=10), "starting `python3`", python, 0.2)

    with cloche.Session() as session:
        session.run(SMALL)
        data = session.snapshot()
        yield size_under("a small session's snapshot", len(data), 256 * KIB)

        # Each has a cell with it, so that nothing can be cached or put off.
        def snapshot() -> None:
            expect(session, "n += 1; count()", 100)
            session.snapshot()

        def use(copy: cloche.Session) -> None:
            with copy:
                expect(copy, "count()", 100)

        yield figure("a cell, then snapshot", snapshot)
        yield figure("restore, then a cell", lambda: use(cloche.Session.restore(data)))
        yield figure("fork, then a cell", lambda: use(session.fork()))


def measure_idle() -> Figure:
    with contextlib.ExitStack() as stack:
        sessions = []
        for number in range(IDLE_SESSIONS):
            sessions.append(session := stack.enter_context(cloche.Session()))
            session.run(f"number = {number}")
            session.sleep()
        total = sum(memory_of(pid, "Pss") for pid in [os.getpid(), *children()])
        for number in range(0, IDLE_SESSIONS, 1000):
            expect(sessions[number], "number", number)
    return size_under("10,000 idle sessions, with their host process", total, 2 * GIB)


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Whether a worker shares its host's core changes a cell's time by half, whatever its age."""
    cores = os.sched_getaffinity(0)
    processes = [os.getpid(), *children()]
    for pid in processes:
        os.sched_setaffinity(pid, {min(cores)})
    try:
        yield
    finally:
        for pid in processes:
            os.sched_setaffinity(pid, cores)


def measure_ageing() -> Figure:
    def aged(cells: int) -> cloche.Session:
        session = cloche.Session()
        session.run("n = 0")
        for _ in range(cells - 2):
            session.run("n += 1")
        return session

    with aged(10_000) as old, aged(10) as young, on_one_core():
        late, early = time_in_turns(
            lambda: old.run("n += 1"), lambda: young.run("n += 1"), rounds=200
        )
    return relative("cells from the 10,000th", late, "those from the 10th", early, 1.05)


def measure() -> Iterator[Figure]:
    yield from measure_copies()
    yield measure_idle()
    yield measure_ageing()
