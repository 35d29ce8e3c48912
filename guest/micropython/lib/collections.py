"""MicroPython's namedtuple and OrderedDict, with defaultdict, Counter and a deque that grows."""

import ucollections

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    _Dict = dict[Any, Any]
else:
    _Dict = dict

OrderedDict = ucollections.OrderedDict


def namedtuple(name: str, fields: str | list[str]) -> Any:
    names = fields.replace(",", " ").split() if isinstance(fields, str) else fields
    return ucollections.namedtuple(name, names)


class defaultdict(_Dict):
    def __init__(self, default_factory: Callable[[], Any] | None = None, items: Any = ()) -> None:
        super().__init__(items)
        self.default_factory = default_factory

    def __getitem__(self, key: object) -> Any:
        if key not in self:
            if self.default_factory is None:
                raise KeyError(key)
            self[key] = self.default_factory()
        return self.get(key)

    def __repr__(self) -> str:
        return f"defaultdict({self.default_factory!r}, {dict(self)!r})"

    __str__ = __repr__


class Counter(_Dict):
    def __init__(self, items: Any = (), **counts: int) -> None:
        super().__init__()
        self.update(items)
        self.update(counts)

    def __getitem__(self, key: object) -> Any:
        return self.get(key, 0)

    def update(self, items: Any) -> None:  # type: ignore[override]
        pairs = items.items() if isinstance(items, dict) else ((item, 1) for item in items)
        for key, count in pairs:
            self[key] = self.get(key, 0) + count

    def most_common(self, n: int | None = None) -> list[tuple[Any, int]]:
        return sorted(self.items(), key=lambda entry: entry[1], reverse=True)[:n]

    def total(self) -> int:
        return sum(self.values())

    def __repr__(self) -> str:
        return f"Counter({dict(self.most_common())!r})" if self else "Counter()"

    __str__ = __repr__


class deque:
    def __init__(self, items: Iterable[object] = (), maxlen: int | None = None) -> None:
        self.maxlen = maxlen
        # By position, which counts from `_first` and may be negative.
        self._items: dict[int, object] = {}
        self._first = 0
        self.extend(items)

    def append(self, item: object) -> None:
        self._items[self._first + len(self._items)] = item
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self.popleft()

    def appendleft(self, item: object) -> None:
        self._first -= 1
        self._items[self._first] = item
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self.pop()

    def extend(self, items: Iterable[object]) -> None:
        for item in list(items):
            self.append(item)

    def pop(self) -> object:
        return self._items.pop(self._position(-1))

    def popleft(self) -> object:
        item = self._items.pop(self._position(0))
        self._first += 1
        return item

    def clear(self) -> None:
        self._items.clear()

    def rotate(self, steps: int = 1) -> None:
        for _ in range(steps % len(self._items) if self._items else 0):
            self.appendleft(self.pop())

    def _position(self, index: int) -> int:
        if not -len(self._items) <= index < len(self._items):
            raise IndexError("deque index out of range" if self._items else "the deque is empty")
        return self._first + index % len(self._items)

    def __getitem__(self, index: int) -> object:
        return self._items[self._position(index)]

    def __setitem__(self, index: int, item: object) -> None:
        self._items[self._position(index)] = item

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[object]:
        return (self[index] for index in range(len(self._items)))

    def __repr__(self) -> str:
        bound = "" if self.maxlen is None else f", maxlen={self.maxlen}"
        return f"deque({list(self)!r}{bound})"
