"""The same work for Cloche and for its peers. It needs only the standard library."""

from dataclasses import dataclass

#: Code whose last line is an expression, and the right value of that.
Task = tuple[str, object]

TOOL_CALLS = 200
#: The seconds after which an endless loop is stopped.
STOP_AFTER = 0.05


@dataclass(frozen=True)
class Work:
    """The tasks in one language."""

    tool_loop: Task
    script: Task
    compute: dict[str, Task]
    #: The code that makes a small state, and a task that reads it.
    state: str
    read_state: Task


def step(n: int) -> int:
    return n + 1


def check(value: object, right: object) -> None:
    if value != right:
        raise RuntimeError(f"the result is {value!r:.80}, not {right!r:.80}")


_REPORT = "east 1399, south 1385, north 1286"

_PYTHON_SCRIPT = r"""import json
import re

regions = ["north", "south", "east"]
rows = [
    {"id": f"A-{i}", "region": regions[i % 3], "units": i % 7, "price": 5 + i % 23}
    for i in range(100)
]
orders = json.loads(json.dumps(rows))

def revenue(order):
    return order["units"] * order["price"]

totals = {}
for order in orders:
    number = int(re.search(r"(\d+)$", order["id"]).group(1))
    if number % 10 != 9:
        totals[order["region"]] = totals.get(order["region"], 0) + revenue(order)
ranked = sorted(totals.items(), key=lambda pair: -pair[1])
", ".join([f"{region} {total}" for region, total in ranked])"""

_JAVASCRIPT_SCRIPT = r"""const regions = ["north", "south", "east"];
const rows = Array.from({ length: 100 }, (_, i) => (
  { id: `A-${i}`, region: regions[i % 3], units: i % 7, price: 5 + (i % 23) }
));
const orders = JSON.parse(JSON.stringify(rows));

function revenue(order) {
  return order.units * order.price;
}

const totals = new Map();
for (const order of orders) {
  const number = Number(/(\d+)$/.exec(order.id)[1]);
  if (number % 10 !== 9) {
    totals.set(order.region, (totals.get(order.region) ?? 0) + revenue(order));
  }
}
const ranked = [...totals].sort((a, b) => b[1] - a[1]);
const lines = ranked.map(([region, total]) => `${region} ${total}`);
lines.join(", ")"""

_PYTHON_COMPUTE: dict[str, Task] = {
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

_JAVASCRIPT_COMPUTE: dict[str, Task] = {
    "recursion": ("function fib(n) { return n < 2 ? n : fib(n-1) + fib(n-2) }\nfib(25)", 75025),
    "arithmetic": (
        "function f() { let t = 0; for (let i = 0; i < 300000; i++) t = (t + i * i) % 9973;"
        " return t }\nf()",
        _PYTHON_COMPUTE["arithmetic"][1],
    ),
    "dicts": (
        "function f() { const d = new Map(); for (let i = 0; i < 100000; i++) {"
        " const k = 'k' + i % 1000; d.set(k, (d.get(k) ?? 0) + 1) } return d.size }\nf()",
        1000,
    ),
    "sorting": (
        "Array.from({length: 100003}, (_, i) => i * 7919 % 100003).sort((a, b) => a - b)[5000]",
        5000,
    ),
    "text": (
        "Array.from({length: 60000}, (_, i) => `w${i}`).join(' ').toUpperCase()"
        ".replaceAll('W', '').split(' ').length",
        60000,
    ),
}

WORK = {
    "python": Work(
        tool_loop=(f"n = 0\nfor _ in range({TOOL_CALLS}):\n    n = step(n)\nn", TOOL_CALLS),
        script=(_PYTHON_SCRIPT, _REPORT),
        compute=_PYTHON_COMPUTE,
        state="rows = [{'id': i} for i in range(100)]\n0",
        read_state=("len(rows)", 100),
    ),
    "javascript": Work(
        tool_loop=(f"var n = 0; for (let i = 0; i < {TOOL_CALLS}; i++) n = step(n)\nn", TOOL_CALLS),
        script=(_JAVASCRIPT_SCRIPT, _REPORT),
        compute=_JAVASCRIPT_COMPUTE,
        state="var rows = Array.from({length: 100}, (_, id) => ({id}))\n0",
        read_state=("rows.length", 100),
    ),
}
