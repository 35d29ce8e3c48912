"""The most used parts of itertools, as generators."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any


def count(start: float = 0, step: float = 1) -> Iterator[float]:
    while True:
        yield start
        start += step


def repeat(item: object, times: int | None = None) -> Iterator[object]:
    for _ in count() if times is None else range(times):
        yield item


def cycle(items: Iterable[object]) -> Iterator[object]:
    seen = []
    for item in items:
        seen.append(item)
        yield item
    while seen:
        yield from seen


class chain:
    def __init__(self, *groups: Iterable[object]) -> None:
        self._items = self.from_iterable(groups)

    @staticmethod
    def from_iterable(groups: Iterable[Iterable[object]]) -> Iterator[object]:
        return (item for group in groups for item in group)

    def __iter__(self) -> Iterator[object]:
        return self._items

    def __next__(self) -> object:
        return next(self._items)


def islice(items: Iterable[object], *bounds: int | None) -> Iterator[object]:
    start, stop, step = (None, bounds[0], None) if len(bounds) == 1 else (bounds + (None,))[:3]
    start, step = start or 0, step or 1
    for position, item in zip(count() if stop is None else range(stop), items):
        if position >= start and (position - start) % step == 0:
            yield item


def accumulate(items: Iterable[Any], func: Callable[..., Any] | None = None) -> Iterator[Any]:
    total = None
    for position, item in enumerate(items):
        total = item if position == 0 else func(total, item) if func else total + item
        yield total


def groupby(items: Iterable[Any], key: Callable[[Any], Any] | None = None) -> Iterator[Any]:
    group: list[Any] = []
    current = None
    for item in items:
        label = key(item) if key else item
        if group and label != current:
            yield current, iter(group)
            group = []
        current = label
        group.append(item)
    if group:
        yield current, iter(group)


def zip_longest(*groups: Iterable[object], fillvalue: object = None) -> Iterator[object]:
    iterators, ended = [iter(group) for group in groups], object()
    while True:
        row = [next(iterator, ended) for iterator in iterators]
        if all(item is ended for item in row):
            return
        yield tuple([fillvalue if item is ended else item for item in row])


def product(*groups: Iterable[object], repeat: int = 1) -> Iterator[tuple[object, ...]]:
    pools = [tuple(group) for group in groups] * repeat
    if not pools:
        yield ()
        return
    for head in product(*pools[:-1]):
        for item in pools[-1]:
            yield head + (item,)


def permutations(items: Iterable[object], r: int | None = None) -> Iterator[tuple[object, ...]]:
    pool = tuple(items)
    length = len(pool) if r is None else r
    if length == 0:
        yield ()
        return
    for position, item in enumerate(pool):
        for rest in permutations(pool[:position] + pool[position + 1 :], length - 1):
            yield (item,) + rest


def combinations(items: Iterable[object], r: int) -> Iterator[tuple[object, ...]]:
    pool = tuple(items)
    if r == 0:
        yield ()
        return
    for position in range(len(pool) - r + 1):
        for rest in combinations(pool[position + 1 :], r - 1):
            yield (pool[position],) + rest
