"""How closely the limits hold."""

from collections.abc import Iterator
from functools import partial

import cloche

from .figures import MIB, Figure, size_under, time_within
from .host import children, memory_of
from .timing import time_once

TIMEOUT = 0.1
MEMORY = 64 * MIB
ORDINARY = [
    ("python", "while True: pass"),
    ("python", "import time; time.sleep(20)"),
    ("javascript", "for (;;) {}"),
    ("micropython", "while True: pass"),
]
STUBBORN = [
    ("python", "import itertools; all(itertools.repeat(1))"),
    ("python", "while True:\n  try:\n    while True: pass\n  except BaseException: pass"),
    ("python", "10 ** 10 ** 8"),
    ("javascript", "for (;;) 'ba'.repeat(5e6).split('').sort()"),
]
FILLERS = [
    ("python", "m = []\nwhile True: m.append(b'x' * 2**18)"),
    ("javascript", "const m = []; for (;;) m.push(new Uint8Array(1 << 18).fill(1))"),
]


def run_until(session: cloche.Session, code: str, status: str) -> None:
    if (result := session.run(code)).status != status:
        raise RuntimeError(f"{code!r} ended as {result.status}, not {status}")


def worst_lateness(programs: list[tuple[str, str]]) -> float:
    times = []
    for language, code in programs * 3:
        with cloche.Session(language=language, timeout=TIMEOUT) as session:
            session.run("1")
            times.append(time_once(partial(run_until, session, code, "timeout")))
    return max(times) - TIMEOUT


def private_memory(language: str, code: str) -> int:
    with cloche.Session(language=language, memory=MEMORY) as session:
        run_until(session, code, "out_of_memory")
        largest = max(memory_of(pid, "Anonymous") for pid in children())
    if largest < MEMORY / 2:
        raise RuntimeError(f"the {language} worker had given up its memory before it was measured")
    return largest


def measure() -> Iterator[Figure]:
    yield time_within(
        "stop after the timeout, ordinary loops, worst", worst_lateness(ORDINARY), 0.05
    )
    yield time_within("stop after the timeout, any code, worst", worst_lateness(STUBBORN), 0.5)
    largest = max(private_memory(*filler) for filler in FILLERS)
    yield size_under("worker's private memory at a limit of 64 MiB", largest, MEMORY + 32 * MIB)
