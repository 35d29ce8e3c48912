"""What makes a session on this machine last, as a server does it for its own."""

import secrets
from collections.abc import Mapping

from . import _native
from ._errors import Error
from ._greenlets import cooperative


def checked_name(keyword: str, name: str | None) -> str | None:
    if name is not None and not (isinstance(name, str) and name):
        raise Error(f"{keyword}: expected text that is not empty, not {name!r}")
    return name


def new_id() -> str:
    return secrets.token_hex(16)


class LocalKeeping:
    """Here a stored session has no other id than its name."""

    __slots__ = ("_id", "_is_stored", "_state_dir")

    def __init__(self, options: Mapping[str, object]) -> None:
        name = options.get("name")
        self._id = str(name) if name else None
        self._is_stored = bool(name)
        self._state_dir = options.get("state_dir")

    def of_fork(self) -> "LocalKeeping":
        return LocalKeeping({"state_dir": self._state_dir})

    @property
    def id(self) -> str:
        self._id = self._id or new_id()
        return self._id

    def keep(self, native: _native.Session, name: str | None) -> str:
        if not self._is_stored or name not in (None, self._id):
            cooperative(native).store_as(name or self.id)
            self._id, self._is_stored = name or self.id, True
        return self.id

    def remove(self) -> None:
        if self._is_stored:
            cooperative(_native).remove_stored({"name": self._id, "state_dir": self._state_dir})
