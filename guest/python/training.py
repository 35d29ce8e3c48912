"""What the build runs to learn which of the interpreter's paths are hot (tools/pgo).

It should look like the code that people send, in about the same proportions, and do the same on
every run. It shares no code with the benchmarks.
"""

import asyncio
import base64
import bisect
import collections
import contextlib
import copy
import csv
import dataclasses
import datetime
import decimal
import difflib
import fractions
import functools
import hashlib
import heapq
import io
import itertools
import json
import math
import pickle
import pprint
import random
import re
import sqlite3
import statistics
import struct
import textwrap
import zlib
from collections.abc import Iterator
from typing import Any

chance = random.Random(1)
WORDS = [
    "".join(chance.choices("etaoinshrdlu" if n % 50 else "éßñ→ao", k=2 + n % 8)) for n in range(900)
]


@dataclasses.dataclass
class Item:
    name: str
    weight: float
    count: int = 1

    @property
    def total(self) -> float:
        return self.weight * self.count


class Node:
    __slots__ = ("key", "left", "right")

    def __init__(self, key: int) -> None:
        self.key = key
        self.left: Node | None = None
        self.right: Node | None = None

    def insert(self, key: int) -> None:
        if key < self.key:
            if self.left is None:
                self.left = Node(key)
            else:
                self.left.insert(key)
        elif self.right:
            self.right.insert(key)
        else:
            self.right = Node(key)

    def __iter__(self) -> Iterator[int]:
        yield from self.left or ()
        yield self.key
        yield from self.right or ()


class Vector:
    def __init__(self, x: float, y: float) -> None:
        self.x, self.y = x, y

    def __add__(self, other: "Vector") -> "Vector":
        return Vector(self.x + other.x, self.y + other.y)

    def length(self) -> float:
        return math.sqrt(self.x * self.x + self.y**2)


class Particle(Vector):
    def length(self) -> float:
        return super().length() / 2


def paths(across: int, down: int) -> int:
    return 1 if across == 0 or down == 0 else paths(across - 1, down) + paths(across, down - 1)


def integers() -> None:
    paths(8, 8)
    for start in range(1000, 1200):
        n = start
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
    sieve = [True] * 20000
    for n in range(2, len(sieve)):
        if sieve[n]:
            for multiple in range(n * n, len(sieve), n):
                sieve[multiple] = False
    state = digest = 7
    for n in range(12000):
        state = (state * 48271 + n) % 2147483647
        digest = (digest * 31 + state) % 65521
        digest ^= (n << 3) & 0xFFFF | n >> 2
    sum(int(digit) for digit in str(math.factorial(400) // 3**200))
    sum(n * n - abs(n - 500) for n in range(8000) if n % 3)


def floats() -> None:
    for row in range(24):
        for column in range(24):
            x = y = 0.0
            for _ in range(30):
                x, y = x * x - y * y + column / 12 - 1.5, 2 * x * y + row / 12 - 1
                if x * x + y * y > 4.0:
                    break
    grid = [[chance.random() for _ in range(24)] for _ in range(24)]
    columns = list(zip(*grid, strict=True))
    [[sum(a * b for a, b in zip(r, c, strict=True)) for c in columns] for r in grid]
    statistics.stdev(round(math.sin(n) * 100, 2) for n in range(1000))


def objects() -> None:
    root = Node(5000)
    for _ in range(1500):
        root.insert(chance.randrange(10000))
    list(root)
    position = Vector(0, 0)
    for n in range(4000):
        position += Particle(n * 0.5, 1.0)
        if isinstance(position, Vector) and position.length() > Particle(1e4, 0).length():
            position = Vector(x=0.0, y=0.0)
    items = [Item(word, len(word) / 3, count=n) for n, word in enumerate(WORDS)]
    max(items, key=lambda item: item.total)
    copy.deepcopy([dataclasses.asdict(item) for item in items[:100]])

    @functools.cache
    def ways(amount: int, *coins: int) -> int:
        if amount <= 0 or not coins:
            return int(amount == 0)
        return ways(amount - coins[0], *coins) + ways(amount, *coins[1:])

    ways(300, 1, 2, 5, 10, 20)
    for word in WORDS:
        with contextlib.suppress(ValueError):
            int(word)


def containers() -> None:
    numbers = [chance.randrange(10**6) for _ in range(8000)]
    ordered = sorted(numbers)
    for number in numbers[:2000]:
        bisect.bisect(ordered, number)
    groups: dict[str, list[int]] = collections.defaultdict(list)
    counts: dict[str, int] = {}
    for number, word in zip(numbers, itertools.cycle(WORDS)):
        groups[word[:2]].append(number)
        counts[word] = counts.get(word, 0) + 1
    sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    sorted({key: sum(values) / len(values) for key, values in groups.items()}.values())
    collections.Counter(number % 97 for number in set(numbers) - set(ordered[::3])).most_common(5)
    seen, frontier = {(0, 0)}, [(0, 0, 0)]
    while frontier:
        cost, x, y = heapq.heappop(frontier)
        for place in (x + 1, y), (x, y + 1):
            if max(place) < 40 and place not in seen:
                seen.add(place)
                heapq.heappush(frontier, (cost + numbers[x * y] % 9, *place))
    table = [[0] * 80 for _ in range(80)]
    for i, j in itertools.product(range(1, 80), repeat=2):
        table[i][j] = min(table[i - 1][j], table[i][j - 1]) + (WORDS[i][0] != WORDS[j][-1])
    queue = collections.deque(itertools.permutations(range(6)))
    while queue:
        list(reversed(queue.popleft())).pop()


def text() -> None:
    lines = [f"{n},{word.title()} {n * 37},{n / 7:.2f}" for n, word in enumerate(WORDS * 4)]
    for number, line in enumerate("\n".join(lines).splitlines()):
        key, name, price = line.strip().split(",")
        if name.lower().startswith("e") or "ta" in name or int(key) > float(price) * 8:
            name = name.replace(" ", "_").upper().ljust(20)
        print(str(number) + ": " + name, len(name), file=io.StringIO())
    prose = " ".join(WORDS * 3)
    "".join([chr(ord(letter) + 1) if letter.isalpha() else letter for letter in prose])
    re.findall(r"\b[aeiou]\w+", prose)
    re.sub(r"(\w+) (\w+)", lambda found: found[2] + found[1], prose)
    textwrap.fill(prose[:4000])
    difflib.SequenceMatcher(None, prose[:1500].split(), prose[300:1800].split()).ratio()
    list(csv.DictReader(lines[:1000]))
    data = prose.encode()
    base64.b64encode(zlib.decompress(zlib.compress(data))).decode()
    hashlib.sha256(data).hexdigest()


def records() -> None:
    day = datetime.date(2024, 1, 1)
    rows: list[dict[str, Any]] = [
        {"id": n, "name": word, "day": str(day + datetime.timedelta(n)), "tags": [n / 4, None]}
        for n, word in enumerate(WORDS)
    ]
    for _ in range(3):
        json.loads(json.dumps(rows))
    json.dumps(rows[:200], indent=2)
    pickle.loads(pickle.dumps(rows))
    pprint.pformat(rows[:40])
    [struct.pack("<id", row["id"], row["tags"][0]) for row in rows]
    sum(decimal.Decimal(n) / 7 for n in range(500))
    sum(fractions.Fraction(1, n) for n in range(1, 100))
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table rows (id integer primary key, name, day)")
        database.executemany("insert into rows values (:id, :name, :day)", rows)
        database.execute("select name, count(*) from rows group by 1 order by 2").fetchall()


async def tasks() -> None:
    async def echo(number: int) -> int:
        await asyncio.sleep(0)
        return number

    await asyncio.gather(*map(echo, range(100)))


for _ in range(3):
    for work in integers, floats, objects, containers, text, records:
        work()
    asyncio.run(tasks())
