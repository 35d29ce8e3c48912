"""Completes names and dotted attributes."""

import builtins

import __main__

from .additions import ADDED_BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_KEYWORDS = (
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield"
)


def _candidates(owners: list[str]) -> list[str]:
    if not owners:
        return dir(__main__) + dir(builtins) + list(ADDED_BUILTINS) + _KEYWORDS.split()
    try:
        return dir(eval(".".join(owners), __main__.__dict__))
    except Exception:
        return []


def complete(request: dict[str, Any]) -> dict[str, object]:
    before = list(request["code"][: request["cursor"]])
    start = end = len(before)
    while start and (before[start - 1] in "._" or _is_alphanumeric(before[start - 1])):
        start -= 1
    path = "".join(before[start:]).split(".")
    stem = path.pop()
    matches = {
        name
        for name in _candidates(path)
        if name.startswith(stem) and (stem.startswith("_") or not name.startswith("_"))
    }
    return {"matches": sorted(matches), "start": end - len(stem), "end": end}


def _is_alphanumeric(letter: str) -> bool:
    return letter.isalpha() or letter.isdigit() or letter > "\x7f"
