"""Cloche beside its peers: the table of all measures, and the targets that compare with a peer."""

import contextlib
import sys
import time
from collections.abc import Iterator

from . import measures
from .contenders import CONTENDERS, FailedError, Runner
from .figures import Comparison, Figure, Measure, Row, relative
from .install import InstallError
from .measures import MEASURES, WORKLOADS, measure_all

OURS = {"Python": "Cloche", "JavaScript": "Cloche JavaScript"}
#: Ours takes at most this many times as long as the peer, or does at least this many times as much.
#: None: the ratio is only shown.
TARGETS: list[tuple[str, Measure, str, float | None]] = [
    ("Python", measures.FRESH, "Monty", 0.4),
    ("Python", measures.FRESH, "pyeryx", 0.1),
    ("Python", measures.NEW_FRESH, "Monty", None),
    ("Python", measures.CELL, "Monty", 0.4),
    ("Python", measures.NEW_CELL, "Monty", None),
    ("Python", measures.TOOL, "Monty", 1),
    ("Python", measures.SCRIPT, "Monty", 0.8),
    ("Python", measures.NEW_SCRIPT, "Monty", None),
    ("Python", measures.THROUGHPUT, "Monty", 1.2),
    ("Python", measures.COMPUTE, "Monty", 0.85),
    ("Python", measures.COMPUTE, "native CPython", 1.6),
    ("Python", measures.ECHO, "Monty", 1),
    ("Python", measures.STOP, "Monty", 1),
    ("Python", measures.COPY, "Monty", 0.7),
    ("JavaScript", measures.FRESH, "quickjs-emscripten", 1),
    ("JavaScript", measures.SCRIPT, "quickjs-emscripten", 0.5),
    ("JavaScript", measures.NEW_SCRIPT, "quickjs-emscripten", None),
    ("JavaScript", measures.COMPUTE, "quickjs-emscripten", 0.7),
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


def judge(language: str, what: Measure, ours: Row, peer: Row, factor: float | None) -> Figure:
    name = f"{language}, {what.name}"
    target = f"{'≥' if what.more_is_better else '≤'} {factor:g}x {peer.name}" if factor else ""
    mine, theirs = ours.outcomes.get(what.name), peer.outcomes.get(what.name)
    if not isinstance(mine, float) or not isinstance(theirs, float):
        return Figure(name, "not measured", target, failed=True)
    shown = f"{what.show(mine)} ({mine / theirs:.2f}x"
    if factor is None:
        return Figure(name, f"{shown} {peer.name}, {what.show(theirs)})")
    if what.more_is_better:
        return Figure(name, f"{shown})", f"{target} ({what.show(theirs)})", mine >= factor * theirs)
    return relative(name, mine, peer.name, theirs, factor)


def measure() -> Iterator[Figure | Comparison]:
    rows = compare()
    yield Comparison(list(rows.values()), MEASURES, WORKLOADS)
    for language, what, peer, factor in TARGETS:
        yield judge(language, what, rows[OURS[language]], rows[peer], factor)
