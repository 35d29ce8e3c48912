"""The everyday programs of tests/habits/python, from start to end, beside native CPython."""

import itertools
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cloche

from .figures import Figure, duration
from .host import CLOCHE, ROOT
from .install import native_python
from .timing import time_in_turns
from .workloads import check

ROUNDS = 5
_serials = itertools.count()


def time_program(program: Path) -> list[float]:
    """In a fresh sandbox of the SDK, by `cloche run`, and natively."""
    source, record = program.read_text(), program.with_suffix(".out").read_text()

    def in_sandbox() -> None:
        # No two have the same source, so each is compiled.
        check(cloche.run(f"{source}\n# {next(_serials)}").stdout, record)

    def as_process(*command: str | Path) -> None:
        done = subprocess.run(
            [*command, program], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True
        )
        check(done.stdout.decode(), record)

    times = []
    for _ in range(ROUNDS):
        # A native program leaves its files behind.
        with tempfile.TemporaryDirectory() as folder:
            times.append(
                time_in_turns(
                    in_sandbox,
                    lambda: as_process(CLOCHE, "run"),
                    lambda: as_process(native_python(), "-I"),
                    rounds=1,
                )
            )
    return [statistics.median(column) for column in zip(*times, strict=True)]


def measure() -> Iterator[Figure]:
    records = sorted((ROOT / "tests" / "habits" / "python").glob("*.out"))
    rows = [time_program(record.with_suffix(".py")) for record in records]
    *ours, native = map(statistics.geometric_mean, zip(*rows, strict=True))
    for way, mean in zip(("in a fresh sandbox", "by `cloche run`"), ours, strict=True):
        yield Figure(
            f"the geometric mean of the {len(rows)} habit programs, each {way}",
            f"{duration(mean)} ({mean / native:.2f}x native CPython's process, {duration(native)})",
        )
