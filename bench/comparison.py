"""Cloche beside its peers: the table of all measures, and the targets that compare with a peer."""

import contextlib
import sys
import time
from collections.abc import Iterator

from .contenders import CONTENDERS, FailedError, Runner
from .figures import Comparison, Figure, Measure, Row, relative
from .install import InstallError
from .measures import CELL, COMPUTE, FRESH, MEASURES, TOOL, WORKLOADS, measure_all

#: Ours takes at most this many times as long as the peer.
TARGETS = [
    ("Python", FRESH, "Cloche", "Monty", 1),
    ("Python", FRESH, "Cloche", "pyeryx", 0.1),
    ("Python", CELL, "Cloche", "Monty", 1),
    ("Python", TOOL, "Cloche", "Monty", 1),
    ("Python", COMPUTE, "Cloche", "Monty", 1),
    ("Python", COMPUTE, "Cloche", "native CPython", 2.2),
    ("JavaScript", FRESH, "Cloche JavaScript", "quickjs-emscripten", 1),
    ("JavaScript", COMPUTE, "Cloche JavaScript", "quickjs-emscripten", 1),
]


def compare() -> dict[str, Row]:
    rows = {each.name: Row(each.name, each.language) for each in CONTENDERS}
    with contextlib.ExitStack() as stack:
        runners = []
        for contender in CONTENDERS:
            try:
                runner = stack.enter_context(Runner(contender, contender.install()))
                rows[contender.name].version = runner.ask("version")
                runners.append(runner)
            except (InstallError, FailedError) as error:
                rows[contender.name].not_installed = str(error)
        start = time.monotonic()
        for done, outcomes in measure_all(runners):
            print(f"  {done.name}, at {time.monotonic() - start:.0f} s", file=sys.stderr)
            for name, outcome in outcomes.items():
                rows[name].outcomes[done.name] = outcome
    return rows


def judge(language: str, what: Measure, ours: Row, peer: Row, factor: float) -> Figure:
    name = f"{language}, {what.name}"
    seconds, theirs = ours.outcomes.get(what.name), peer.outcomes.get(what.name)
    if isinstance(seconds, float) and isinstance(theirs, float):
        return relative(name, seconds, peer.name, theirs, factor)
    return Figure(name, "not measured", f"≤ {factor:g}x {peer.name}", failed=True)


def measure() -> Iterator[Figure | Comparison]:
    rows = compare()
    yield Comparison(list(rows.values()), MEASURES, WORKLOADS)
    for language, what, ours, peer, factor in TARGETS:
        yield judge(language, what, rows[ours], rows[peer], factor)
