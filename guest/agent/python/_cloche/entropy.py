"""Random numbers that the copies of a restored machine do not share."""

import os
import sys
from _weakref import ref
from contextlib import suppress
from typing import Any

# Each `random.Random` that was given no seed, by id. That of `tempfile` is one.
_unseeded: dict[int, Any] = {}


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


def reseed() -> None:
    """Any thread may call it. It leaves alone what the user has seeded."""
    for reference in _unseeded.copy().values():
        if (generator := reference()) is not None:
            sys.modules["_random"].Random.seed(generator)
            generator.gauss_next = None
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
