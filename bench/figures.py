"""One row of the table, and how its numbers are shown."""

from dataclasses import dataclass

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Figure:
    name: str
    shown: str
    target: str = ""
    #: None for a figure that has no target.
    met: bool | None = None


def duration(seconds: float) -> str:
    if abs(seconds) < 999.5e-6:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if abs(seconds) < 0.9995 else f"{seconds:.3g} s"


def size(count: float) -> str:
    return f"{count / KIB:.0f} KiB" if count < MIB else f"{count / MIB:.0f} MiB"


def time_within(name: str, seconds: float, bound: float) -> Figure:
    return Figure(name, duration(seconds), f"≤ {duration(bound)}", seconds <= bound)


def size_under(name: str, count: int, bound: int) -> Figure:
    return Figure(name, size(count), f"< {size(bound)}", count < bound)


def relative(name: str, seconds: float, other: str, theirs: float, factor: float = 1) -> Figure:
    """A time whose target is `factor` times that of something else in the same run."""
    times = "" if factor == 1 else f"{factor:g}x "
    return Figure(
        name,
        f"{duration(seconds)} ({seconds / theirs:.2f}x)",
        f"≤ {times}{other} ({duration(theirs)})",
        seconds <= factor * theirs,
    )
