"""Completes the name before the cursor. It calls nothing but the getters along a dotted name."""

import builtins
import keyword
import re
import sys
from collections.abc import Iterable
from typing import Any


def complete(request: dict[str, Any]) -> dict[str, Any]:
    before = request["code"][: request.get("cursor")]
    line = before.rpartition("\n")[2]
    # Read backwards, the dotted name is a prefix, which takes linear time to find.
    dotted = re.split(r"[^\w.]", line[::-1], maxsplit=1)[0][::-1]
    *owners, prefix = dotted.split(".")
    importing = line.removesuffix(dotted).split() in (["import"], ["from"])
    try:
        names = _modules() if importing and not owners else _names_in(owners)
        matches = {name for name in names if isinstance(name, str) and name.startswith(prefix)}
    except Exception:
        matches = set()
    if not prefix:
        matches = {name for name in matches if not name.startswith("_")}
    return {"matches": sorted(matches), "start": len(before) - len(prefix), "end": len(before)}


def _modules() -> Iterable[str]:
    import pkgutil

    return [*sys.builtin_module_names, *(module.name for module in pkgutil.iter_modules())]


def _names_in(owners: list[str]) -> Iterable[object]:
    scope = vars(builtins) | vars(sys.modules["__main__"])
    if not owners:
        return [*scope, *keyword.kwlist]
    owner = scope[owners[0]]
    for name in owners[1:]:
        owner = getattr(owner, name)
    return dir(owner)
