"""Runs common paths at boot, so that their caches are full and their bytecode is specialised.

Otherwise every session would do that again, and dirty the pages that hold them.
"""

import collections
import dataclasses
import datetime
import io
import json
import re

from .settings import configure

_ROUNDS = 20


def warm_up() -> None:
    for _ in range(_ROUNDS):
        _everyday_work()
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
    re.purge()
