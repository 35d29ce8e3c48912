"""Takes the native module's place in the pure wheel, which is only a client of `cloche serve`.

It has the names of cloche/_native.pyi. Whatever a server can check is left to the server.
"""

import os
import platform
from collections.abc import Iterable, Mapping
from typing import NoReturn

from cloche._errors import Error
from cloche._options import Limits, Options

from .messages import decode_message as decode_message
from .messages import encode_message as encode_message
from .trees import read_tree as read_tree
from .trees import write_tree as write_tree

#: tools/pack_pure_wheel.py fills it in.
_VERSION = "@VERSION@"


class StopFlag:
    def __init__(self) -> None:
        self._is_set = False

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set


class Session:
    """There never is one."""


def _refuse(*_: object) -> NoReturn:
    raise Error(
        f"this installation of Cloche, on {platform.system()} {platform.machine()}, is only a "
        "client, and has no sandbox of its own. Start `cloche serve` on Linux or in Cloche's "
        "container image, and pass url= and api_key=. On Linux with glibc, on x86-64 or aarch64, "
        "you can install the manylinux wheel instead."
    )


open = connect = remove_stored = restore = run = prepare = describe_options = _refuse


def _check_names(keywords: Iterable[str], known: Iterable[str]) -> None:
    """Another name could be taken for a parameter of the request."""
    if unknown := {*keywords}.difference(known):
        raise Error(f"there is no keyword {min(unknown)!r} here")


def check_options(options: Mapping[str, object], /) -> None:
    """Refuses only what the server could not tell from a right value, once it is JSON."""
    _check_names(options, Options.__annotations__)
    for name, value in options.items():
        if value is None:
            continue
        if name == "secrets" and not isinstance(value, Mapping):
            raise Error(f"{name}: expected a dict, not {type(value).__name__}")
        if name in ("mounts", "allow_hosts", "packages", "preload"):
            _check_list(name, value)


def _check_list(name: str, items: object) -> None:
    if isinstance(items, str | bytes | os.PathLike | dict) or not isinstance(items, Iterable):
        raise Error(f"{name}: expected a list, not {type(items).__name__}")
    for mount in items if name == "mounts" else ():
        if isinstance(mount, tuple) and (len(mount) < 2 or mount[2:] not in [(), ("ro",), ("rw",)]):
            raise Error("mounts: expected (host, guest) or (host, guest, 'rw')")


def check_limits(limits: Mapping[str, object], /) -> None:
    _check_names(limits, [*Limits.__annotations__, "type_check", "all"])


def release_idle_workers() -> None:
    """There are none."""


def set_runtime_dir(path: object, /) -> None:
    """A runtime that lies near is another installation's."""


def version() -> str:
    return _VERSION
