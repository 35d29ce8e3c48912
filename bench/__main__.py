"""Print a Markdown table of each figure, its target, and whether that is met."""

import argparse
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import cloche

from . import calls, jail, javascript, limits, monty, snapshots, start
from .figures import Figure

TOPICS: dict[str, Callable[[], Iterator[Figure]]] = {
    "start": start.measure,
    "limits": limits.measure,
    "calls": calls.measure,
    "javascript": javascript.measure,
    "snapshots": snapshots.measure,
    "jail": jail.measure,
    "monty": monty.measure,
}


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Cloche {cloche.__version__} on {models[0] if models else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def print_topic(topic: str) -> bool:
    """Returns whether all of it could be measured. One that cannot does not stop the others."""
    try:
        for figure in TOPICS[topic]():
            verdict = {True: "met", False: "**missed**", None: ""}[figure.met]
            cells = topic, figure.name, figure.shown, figure.target, verdict
            print(f"| {' | '.join(cells)} |", flush=True)
    except Exception as error:
        print(f"| {topic} | not measured | | | **failed** |", flush=True)
        print(f"{topic}: {type(error).__name__}: {error}", file=sys.stderr)
        return False
    finally:
        cloche.release_idle_workers()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"any of: {', '.join(TOPICS)}")
    topics = parser.parse_args().topics or list(TOPICS)
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        parser.error(f"there is no topic {unknown[0]!r}; there are {', '.join(TOPICS)}")
    print(describe_machine(), end="\n\n")
    print("| Topic | Figure | Measured | Target | |\n|---|---|---|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as state:
        os.environ["XDG_STATE_HOME"] = state
        measured = [print_topic(topic) for topic in topics]
    return 0 if all(measured) else 1


if __name__ == "__main__":
    sys.exit(main())
