"""What a topic finds, and how its numbers are shown."""

from collections.abc import Callable
from dataclasses import dataclass, field

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Figure:
    """One row of the table of targets."""

    name: str
    shown: str
    target: str = ""
    #: None for a figure that has no target.
    met: bool | None = None
    #: It should have been measured, and could not be.
    failed: bool = False


@dataclass(frozen=True)
class Measure:
    name: str
    show: Callable[[float], str]
    more_is_better: bool = False


#: A number; or why there is none; or None for a contender that has no such feature.
Outcome = float | str | None


@dataclass
class Row:
    """One contender's outcomes, by the name of the measure."""

    name: str
    language: str
    version: str = ""
    not_installed: str = ""
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    @property
    def ours(self) -> bool:
        return self.name.startswith("Cloche")

    def shown(self, measure: Measure) -> str:
        if self.not_installed:
            return "not installed"
        outcome = self.outcomes[measure.name]
        if isinstance(outcome, float):
            return measure.show(outcome)
        return "none" if outcome is None else "fails"


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    measures: list[Measure]
    #: The parts of the measure of compute.
    workloads: list[Measure]

    def by_language(self) -> dict[str, list[Row]]:
        titles = {"Python": "python", "JavaScript": "javascript"}
        return {k: [row for row in self.rows if row.language == v] for k, v in titles.items()}


def duration(seconds: float) -> str:
    if abs(seconds) < 999.5e-6:
        return f"{seconds * 1e6:.3g} µs"
    return f"{seconds * 1e3:.3g} ms" if abs(seconds) < 0.9995 else f"{seconds:.3g} s"


def size(count: float) -> str:
    if count < MIB:
        return f"{count / KIB:.0f} KiB"
    return f"{count / MIB:.{1 if count < 10 * MIB else 0}f} MiB"


def rate(per_second: float) -> str:
    return f"{per_second:,.{1 if per_second < 10 else 0}f}/s"


def share(part: float) -> str:
    return f"{part:.0%}"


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
