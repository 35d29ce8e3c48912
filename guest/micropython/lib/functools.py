"""The most used parts of functools."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Function = Callable[..., Any]


def partial(function: Function, *first: object, **fixed: object) -> Function:
    return lambda *args, **kwargs: function(*(first + args), **(fixed | kwargs))


def reduce(function: Function, items: Iterable[object], *initial: object) -> object:
    rest = iter(items)
    try:
        result = initial[0] if initial else next(rest)
    except StopIteration:
        raise TypeError("reduce() of empty iterable with no initial value")
    for item in rest:
        result = function(result, item)
    return result


def wraps(wrapped: Function) -> Function:
    """MicroPython's functions have no attributes to copy."""
    return lambda wrapper: wrapper


def lru_cache(maxsize: int | Function | None = 128) -> Function:
    if callable(maxsize):
        return _cached(maxsize, 128)
    return lambda function: _cached(function, maxsize)


def cache(function: Function) -> Function:
    return _cached(function, None)


def _cached(function: Function, capacity: int | None) -> Function:
    results: dict[object, object] = {}

    def call(*args: object, **kwargs: object) -> object:
        key = args, tuple(kwargs.items())
        result = results.pop(key) if key in results else function(*args, **kwargs)
        results[key] = result
        if capacity is not None and len(results) > capacity:
            del results[next(iter(results))]
        return result

    return call
