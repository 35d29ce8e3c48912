"""What `cloche.ray`'s programs and sessions share."""

from collections.abc import Iterator
from typing import Any, cast

from . import _native
from ._errors import Error
from ._options import Options
from ._session import take_tools

try:
    import ray  # type: ignore[import-not-found, unused-ignore]
except ImportError as missing:
    raise ImportError("cloche.ray needs Ray; install cloche[ray]") from missing

__all__ = ["fetch", "portable", "ray", "whole_number"]


def portable(options: Options) -> Options:
    """The options, checked here, in a form that can be sent again and again."""
    take_tools(options)
    kept = {
        key: list(each) if isinstance(each, Iterator) else each for key, each in options.items()
    }
    for key in "name", "url", "api_key":
        if kept.pop(key, None) is not None:
            raise Error(f"{key}: it has no place on a Ray cluster, whose nodes run the sandboxes")
    _native.check_options(kept)
    return cast(Options, kept)


def whole_number(name: str, value: int) -> int:
    if not isinstance(value, int) or value < 0:
        raise Error(f"{name}: expected a whole number, not {value!r}")
    return value


def fetch(reference: Any) -> Any:
    """What a task returned. A `cloche.Error` of its own is raised as it would be here."""
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as failure:
        if isinstance(failure.cause, Error):
            raise failure.cause from None
        raise
