"""The CPU time that a pool uses while nobody calls it."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import cloche

from .figures import Figure, duration
from .host import family
from .workloads import check

SETTLE_SECONDS = 2
WATCH_SECONDS = 3


def cpu_times() -> dict[str, int]:
    """Nanoseconds for each thread here and in all descendants, but the one that watches."""
    return {
        task.name: int((task / "schedstat").read_text().split()[0])
        for pid in family(os.getpid())
        for task in Path(f"/proc/{pid}/task").iterdir()
        if task.name != str(os.getpid())
    }


def watch(pool: str) -> Figure:
    time.sleep(SETTLE_SECONDS)
    before = cpu_times()
    time.sleep(WATCH_SECONDS)
    used = sum(now - before.get(task, 0) for task, now in cpu_times().items())
    processes = len(family(os.getpid())) - 1
    if not processes:
        raise RuntimeError(f"{pool} is empty, so there is nothing to watch")
    name = f"CPU time of {pool} in {WATCH_SECONDS} s, {processes} processes and their host"
    return Figure(name, duration(used / 1e9), "none", used == 0)


def measure() -> Iterator[Figure]:
    for language in ("python", "javascript", "micropython") * 100:
        check(cloche.run("1+1", language=language).value, 2)
    yield watch("the wasm pool")
    cloche.release_idle_workers()
    cloche.prepare(1, tier="jail")
    yield watch("the jail's pool")
