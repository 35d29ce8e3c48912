"""The same work for Cloche and for a peer. It needs only the standard library."""

from collections.abc import Callable
from dataclasses import dataclass

from .timing import time_each

TOOL_CALLS = 500
TOOL_LOOP = f"n = 0\nfor _ in range({TOOL_CALLS}):\n    n = step(n)\nn"
#: Each has its right result.
COMPUTE = {
    "recursion": ("def fib(n):\n    return n if n < 2 else fib(n-1) + fib(n-2)\nfib(25)", 75025),
    "arithmetic": (
        "def f():\n    t = 0\n    for i in range(300000):\n        t = (t + i * i) % 9973\n"
        "    return t\nf()",
        sum(i * i for i in range(300000)) % 9973,
    ),
    "dicts": (
        "def f():\n    d = {}\n    for i in range(100000):\n        k = 'k' + str(i % 1000)\n"
        "        d[k] = d.get(k, 0) + 1\n    return len(d)\nf()",
        1000,
    ),
    "sorting": ("sorted([(i * 7919) % 100003 for i in range(100003)])[5000]", 5000),
    "text": (
        "len(' '.join([f'w{i}' for i in range(60000)]).upper().replace('W', '').split())",
        60000,
    ),
}

Evaluate = Callable[[str], object]


def step(n: int) -> int:
    return n + 1


def time_code(evaluate: Evaluate, code: str, right: object, batch: int, batches: int = 15) -> float:
    """Every result is checked: a failure must not pass for speed."""

    def checked() -> None:
        if (value := evaluate(code)) != right:
            raise RuntimeError(f"{code!r} gave {value!r}, not {right!r}")

    return time_each(checked, batch, batches)


@dataclass
class Sandbox:
    """Two ways to get the value of some code. The session of `cell` has `step` as a tool."""

    fresh: Evaluate
    cell: Evaluate

    def time_fresh(self) -> float:
        return time_code(self.fresh, "1+1", 2, batch=200)

    def time_cell(self) -> float:
        return time_code(self.cell, "1+1", 2, batch=200)

    def time_tool_call(self) -> float:
        return time_code(self.cell, TOOL_LOOP, TOOL_CALLS, batch=1) / TOOL_CALLS

    def time_all(self) -> dict[str, float]:
        times = {
            "fresh sandbox": self.time_fresh(),
            "cell": self.time_cell(),
            "tool call": self.time_tool_call(),
        }
        for name, (code, right) in COMPUTE.items():
            times[name] = time_code(self.cell, code, right, batch=1, batches=5)
        return times
