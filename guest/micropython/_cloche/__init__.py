"""The guest's driver. The C code calls the functions in `__all__` by name."""

import builtins
import os
import sys

import urandom

import _native

from . import tools
from .additions import ADDED_BUILTINS
from .cells import decode_source, run, with_opaque_value
from .completion import complete
from .files import open_file, os_error
from .methods import find_method
from .values import from_tagged, to_tagged

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "complete",
    "configure",
    "decode_source",
    "find_method",
    "from_tagged",
    "open_file",
    "os_error",
    "reseed",
    "run",
    "to_tagged",
    "with_opaque_value",
]

_granted_env: dict[str, str] = {}


def configure(settings: dict[str, Any]) -> None:
    for name in _granted_env:
        os.environ.pop(name, None)
    _granted_env.clear()
    _granted_env.update(settings.get("env") or {})
    os.environ.update(_granted_env)
    sys.path.extend([path for path in settings.get("package_paths") or () if path not in sys.path])
    tools.install(settings.get("tools") or [])


def reseed() -> None:
    if not getattr(sys.modules.get("random"), "_seeded", False):
        urandom.seed(int.from_bytes(_native.urandom(4), "little"))


for _name, _value in ADDED_BUILTINS.items():
    setattr(builtins, _name, _value)
