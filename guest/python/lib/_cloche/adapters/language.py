"""Source lines for code that is in no file, and random numbers that a fork does not repeat."""

import functools
import importlib.util
import weakref
from contextlib import suppress
from types import FunctionType
from typing import Any

import _cloche_native as native

from ..script import source_names


def adapt_linecache(linecache: Any) -> None:
    from_files = linecache.updatecache

    def updatecache(filename: str, module_globals: dict[str, Any] | None = None) -> Any:
        source = native.sources.get(source_names.get(filename, filename))
        if source is None:
            return from_files(filename, module_globals)
        lines = [f"{line}\n" for line in _decode(filename, source).removesuffix("\n").split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)
        return lines

    linecache.updatecache = updatecache


def _decode(filename: str, source: bytes) -> str:
    # A cell is text already, so a coding line in it means nothing.
    if not filename.startswith("<cell-"):
        with suppress(SyntaxError, UnicodeError):
            return importlib.util.decode_source(source)
    return source.decode(errors="replace").replace("\r\n", "\n")


def adapt_random(random: Any) -> None:
    plain_seed = random.Random.seed
    plain_setstate = random.Random.setstate

    @functools.wraps(plain_seed)
    def seed(self: Any, a: object = None, version: int = 2) -> None:
        plain_seed(self, a, version)
        _track(self, unseeded=a is None)

    @functools.wraps(plain_setstate)
    def setstate(self: Any, state: object) -> None:
        plain_setstate(self, state)
        _track(self, unseeded=False)

    random.Random.seed = seed
    random.Random.setstate = setstate
    random.seed = random._inst.seed
    random.setstate = random._inst.setstate
    _track(random._inst, unseeded=True)
    _allow_long_ranges(random)


def _length(population: Any) -> int:
    """`len`, also of a range with more items than 32 bits can count."""
    try:
        return len(population)
    except OverflowError:
        return int(population.index(population[-1]) + 1)


def _allow_long_ranges(random: Any) -> None:
    """For such as `sample(range(10**10), 5)`. The draws are those of native CPython."""
    plain_choice = random.Random.choice

    @functools.wraps(plain_choice)
    def choice(self: Any, seq: Any) -> Any:
        # Not through `_length`, whose call would slow every choice.
        try:
            size = len(seq)
        except OverflowError:
            size = _length(seq)
        return seq[self._randbelow(size)] if size else plain_choice(self, seq)

    random.Random.choice = choice
    for name in ("choices", "sample"):
        plain = getattr(random.Random, name)
        counting = FunctionType(
            plain.__code__, vars(random) | {"len": _length}, name, plain.__defaults__
        )
        counting.__kwdefaults__ = plain.__kwdefaults__
        setattr(random.Random, name, counting)
    for name in ("choice", "choices", "sample"):
        setattr(random, name, getattr(random._inst, name))


def _track(generator: Any, *, unseeded: bool) -> None:
    key = id(generator)
    if unseeded:
        native.unseeded[key] = weakref.ref(generator, lambda _: native.unseeded.pop(key, None))
    else:
        native.unseeded.pop(key, None)
