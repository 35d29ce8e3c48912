"""Whether time and memory grow linearly from 1 MB to 100 MB of values, files and output."""

import multiprocessing
import os
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cloche

from .figures import Figure, duration, size
from .host import family, memory_of
from .timing import time_once
from .workloads import check

MB = 10**6
MEGABYTES = (1, 10, 100)
#: A megabyte of the largest may cost this many times one of the cheapest, for the caches' sake.
#: Quadratic growth would cost ten times.
TOLERANCE = 2
#: The host and its worker together hold at most this many times a text that goes in and out.
MOST_COPIES = 4

Transfer = Callable[[cloche.Session], None]


def one_text(count: int) -> Transfer:
    text = "x" * count
    return lambda session: check(session.run("text", inputs={"text": text}).value, text)


def many_values(count: int) -> Transfer:
    rows = [{"id": number, "text": f"{number:0230}"} for number in range(count // 250)]
    return lambda session: check(session.run("rows", inputs={"rows": rows}).value, rows)


def one_file(count: int) -> Transfer:
    data = b"x" * count
    copy = "with open('a', 'rb') as a, open('b', 'wb') as b:\n  while b.write(a.read(8192)): pass"

    def transfer(session: cloche.Session) -> None:
        session.files.write("/work/a", data)
        check(session.run(copy).status, "ok")
        check(session.files.read("/work/b"), data)

    return transfer


def lines_of_output(count: int) -> Transfer:
    code = f"for _ in range({count // 200}): print('x' * 199)"
    return lambda session: check(len(session.run(code).stdout), count)


KINDS = {
    "one text": one_text,
    "a list of dicts": many_values,
    "a file": one_file,
    "lines of output": lines_of_output,
}


def peak_memory() -> int:
    return sum(memory_of(pid, "VmHWM", "status") for pid in family(os.getpid()))


def cost(kind: str, megabytes: int, max_output: str = "128M") -> tuple[float, float]:
    """Seconds and bytes. It needs a new process, whose peak of memory is still low."""
    transfer = KINDS[kind](megabytes * MB)
    times, growths = [], []
    for _ in range(3 if megabytes == MEGABYTES[-1] else 7):
        with cloche.Session(memory="2G", disk="1G", max_output=max_output, timeout=120) as session:
            session.run("1")
            before = peak_memory()
            times.append(time_once(partial(transfer, session)))
            growths.append(peak_memory() - before)
        cloche.release_idle_workers()
    return statistics.median(times), growths[0]


def linear(name: str, costs: tuple[float, ...], show: Callable[[float], str]) -> Figure:
    *smaller, largest = (each / count for each, count in zip(costs, MEGABYTES, strict=True))
    ratio = largest / min(smaller)
    shown = f"{', '.join(map(show, costs))} ({ratio:.2f}x)"
    return Figure(name, shown, f"≤ {TOLERANCE}x for each MB", ratio <= TOLERANCE)


def measure() -> Iterator[Figure]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as processes:
        for kind in KINDS:
            times, growths = zip(*processes.map(partial(cost, kind), MEGABYTES), strict=True)
            yield linear(f"{kind} of 1, 10 and 100 MB: time", times, duration)
            yield linear(f"{kind} of 1, 10 and 100 MB: memory", growths, size)
        # With the usual limit on output, which also bounds the value's repr.
        _, growth = processes.submit(cost, "one text", 10, "1M").result()
        copies = growth / (10 * MB)
        yield Figure(
            "10 MB in and out: the peak",
            f"{size(growth)} ({copies:.1f}x)",
            f"≤ {MOST_COPIES}x the size",
            copies <= MOST_COPIES,
        )
