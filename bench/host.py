"""The programs and processes of this machine."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLOCHE = ROOT / "build" / "bin" / "cloche"
# The interpreter itself: a version manager's wrapper or a virtual environment would slow it.
_SYSTEM_PYTHON = Path("/usr/bin/python3")
PYTHON = _SYSTEM_PYTHON if _SYSTEM_PYTHON.exists() else Path(sys.executable).resolve()


def printing_one(*command: str | Path) -> Callable[[], None]:
    """Runs `command -c 'print(1)'` as a whole process."""

    def run() -> None:
        done = subprocess.run(
            [*command, "-c", "print(1)"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        if done.stdout != b"1\n":
            raise RuntimeError(f"{command[0]} printed {done.stdout!r}")

    return run


def children(parent: int | str = "self") -> list[int]:
    found: list[int] = []
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for listing in Path(f"/proc/{parent}/task").glob("*/children"):
            with contextlib.suppress(ProcessLookupError, FileNotFoundError):
                found += map(int, listing.read_text().split())
    return found


def family(pid: int) -> list[int]:
    """The process and all its descendants."""
    return [pid, *(member for child in children(pid) for member in family(child))]


def kill_family(pid: int) -> None:
    for member in family(pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(member, signal.SIGKILL)


def memory_of(pid: int, field: str, file: str = "smaps_rollup") -> int:
    """A line of one of the process's files in /proc, in bytes."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for line in Path(f"/proc/{pid}/{file}").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) * 1024
    return 0
