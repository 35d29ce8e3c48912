"""Runs common paths at boot, so that their caches are full and their bytecode is specialised.

Otherwise every session would do that again, and dirty the pages that hold them.
"""

import collections
import dataclasses
import datetime
import io
import json
import linecache
import re

import _cloche_native as native

from .errors import report
from .settings import configure

_ROUNDS = 20
_FAILING_CELLS = (
    "def share(part, whole):\n    return 100 * part / whole\nprint(share(1, 0))",
    "row = {'name': 1}\nvalue = row['number']",
    "total = 1\ntotals",
    "raise KeyboardInterrupt",
)


def warm_up() -> None:
    for _ in range(_ROUNDS):
        _everyday_work()
        _report_errors()
        tools = [{"name": name, "identifier": name, "async": name == "b"} for name in "ab"]
        configure({"tools": tools, "env": {"NAME": "value"}})
        configure({})


def _everyday_work() -> None:
    @dataclasses.dataclass
    class Row:
        number: int
        label: str = ""

    rows = [dataclasses.asdict(Row(number)) for number in range(3)]
    text = json.dumps(rows, indent=2) + json.dumps(json.loads("[1]"))
    counts = collections.Counter(re.findall(r"(\d+)|[a-z_]\w*?\b", text))
    pair = collections.namedtuple("pair", "first second")
    day = datetime.datetime.strptime("2020-01-02", "%Y-%m-%d")
    print(f"{day:%F} {1.5:.2f}", pair(1, 2), counts.most_common(1), file=io.StringIO())
    for find in re.search, re.match, re.fullmatch, re.split, re.findall:
        find(r"^(\w+)[-.]?\s*(?:a|bc){2}$", text)
    re.sub(r"\s+", " ", text)
    re.purge()


def _report_errors() -> None:
    name = "<cell-0>"
    for source in _FAILING_CELLS:
        native.sources[name] = source.encode()
        try:
            exec(compile(source, name, "exec"), {})
        except BaseException as error:
            report(error, 1000)
        del native.sources[name]
        linecache.clearcache()
