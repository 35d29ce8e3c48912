"""Random numbers that the copies of a restored machine do not share."""

import os
import sys
from _weakref import ref
from contextlib import suppress
from typing import Any

# Each `random.Random` that was given no seed, by id. That of `tempfile` is one.
_unseeded: dict[int, Any] = {}
# The bit generator of each `numpy.random.default_rng()`. They take no weak references.
_unseeded_bits: list[Any] = []


def adapt_random(random: Any) -> None:
    if not hasattr(random, "_inst"):
        return  # A file of the user's has that name.
    import functools

    plain_seed = random.Random.seed
    plain_setstate = random.Random.setstate

    @functools.wraps(plain_seed)
    def seed(self: Any, a: object = None, version: int = 2) -> None:
        plain_seed(self, a, version)
        _unseeded.pop(id(self), None)
        if a is None:
            _track(self)

    @functools.wraps(plain_setstate)
    def setstate(self: Any, state: object) -> None:
        plain_setstate(self, state)
        _unseeded.pop(id(self), None)

    random.Random.seed, random.Random.setstate = seed, setstate
    random.seed, random.setstate = random._inst.seed, random._inst.setstate
    _track(random._inst)


def _track(generator: object) -> None:
    key, forget = id(generator), _unseeded.pop
    _unseeded[key] = ref(generator, lambda _: forget(key, None))


def adapt_numpy(random: Any) -> None:
    import functools

    plain_default_rng = random.default_rng
    room = 64

    @functools.wraps(plain_default_rng, assigned=("__name__", "__qualname__", "__doc__"))
    def default_rng(seed: object = None) -> Any:
        nonlocal room
        generator = plain_default_rng(seed)
        if seed is None:
            if len(_unseeded_bits) >= room:
                _drop_unused_bits()
                room = 64 + 2 * len(_unseeded_bits)
            _unseeded_bits.append(generator.bit_generator)
        return generator

    default_rng.__module__ = random.__name__
    random.default_rng = default_rng


def _drop_unused_bits() -> None:
    size = len(_unseeded_bits)
    # What an object counts that only a list holds. Below, the slice holds each once more.
    unused = max(sys.getrefcount(bits) for bits in [object()])
    _unseeded_bits[:size] = [b for b in _unseeded_bits[:size] if sys.getrefcount(b) > unused + 1]


def reseed() -> None:
    """Any thread may call it. It leaves alone what the user has seeded."""
    for reference in _unseeded.copy().values():
        if (generator := reference()) is not None:
            sys.modules["_random"].Random.seed(generator)
            generator.gauss_next = None
    for bits in _unseeded_bits.copy():
        bits.state = type(bits)().state
    if ssl := sys.modules.get("_ssl"):
        ssl.RAND_add(os.urandom(48), 48.0)
    if numpy_random := sys.modules.get("numpy.random"):
        with suppress(AttributeError):  # Another thread is still importing it.
            _reseed_numpy(numpy_random)


def _reseed_numpy(random: Any) -> None:
    bits = random.mtrand._rand._bit_generator
    # `numpy.random.seed` drops the sequence that the generator was made with; `set_state` does not.
    if type(bits) is random.MT19937 and bits._seed_seq is not None:
        random.set_state(random.MT19937().state)
