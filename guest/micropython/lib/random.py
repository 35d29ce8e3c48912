"""Random numbers from MicroPython's generator, whose sequences differ from CPython's."""

import math

import urandom

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# A fork reseeds the generator unless this is set.
_seeded = False

random = urandom.random
uniform = urandom.uniform


def seed(value: object = None) -> None:
    global _seeded
    _seeded = value is not None
    data = repr(value).encode() if _seeded else _native.urandom(8)
    urandom.seed(__import__("ubinascii").crc32(data))


def getrandbits(count: int) -> int:
    bits = 0
    for taken in range(0, count, 24):
        step = min(24, count - taken)
        bits = bits << step | urandom.getrandbits(step)
    return bits


def _below(bound: int) -> int:
    if bound < 1 << 30:
        small: int = urandom.randrange(bound)
        return small
    while (number := getrandbits(len(bin(bound)) - 2)) >= bound:
        pass
    return number


def randrange(start: int, stop: int | None = None, step: int = 1) -> int:
    if stop is None:
        start, stop = 0, start
    count = -((start - stop) // step)
    if count <= 0:
        raise ValueError("empty range for randrange()")
    return start + step * _below(count)


def randint(low: int, high: int) -> int:
    return randrange(low, high + 1)


def choice(items: Sequence[Any]) -> Any:
    if not items:
        raise IndexError("Cannot choose from an empty sequence")
    return items[_below(len(items))]


def choices(items: Sequence[Any], weights: Sequence[float] | None = None, k: int = 1) -> list[Any]:
    if weights is None:
        return [choice(items) for _ in range(k)]
    total = sum(weights)

    def draw() -> Any:
        left = random() * total
        for item, weight in zip(items, weights):
            left -= weight
            if left < 0:
                return item
        return items[-1]

    return [draw() for _ in range(k)]


def shuffle(items: list[Any]) -> None:
    for last in range(len(items) - 1, 0, -1):
        other = _below(last + 1)
        items[last], items[other] = items[other], items[last]


def sample(items: Sequence[Any], k: int) -> list[Any]:
    if not 0 <= k <= len(items):
        raise ValueError("Sample larger than population or is negative")
    # A shuffle that notes only the positions it has changed, so that a large range costs nothing.
    moved: dict[int, int] = {}
    chosen = []
    for first in range(k):
        other = randrange(first, len(items))
        chosen.append(items[moved.get(other, other)])
        moved[other] = moved.get(first, first)
    return chosen


def gauss(mu: float = 0.0, sigma: float = 1.0) -> float:
    radius = math.sqrt(-2 * math.log(1 - random()))
    return mu + sigma * radius * math.cos(2 * math.pi * random())
