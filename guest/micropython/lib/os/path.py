"""Paths as text."""

import _native

sep = "/"

_KIND_MASK, _FOLDER, _FILE = 0o170000, 0o040000, 0o100000


def join(path: str, *parts: str) -> str:
    for part in parts:
        if isabs(part) or not path:
            path = part
        else:
            path += part if path.endswith("/") else "/" + part
    return path


def split(path: str) -> tuple[str, str]:
    head, slash, tail = path.rpartition("/")
    return head.rstrip("/") or head + slash, tail


def dirname(path: str) -> str:
    return split(path)[0]


def basename(path: str) -> str:
    return split(path)[1]


def splitext(path: str) -> tuple[str, str]:
    if "." not in basename(path).lstrip("."):
        return path, ""
    stem, dot, extension = path.rpartition(".")
    return stem, dot + extension


def isabs(path: str) -> bool:
    return path.startswith("/")


def normpath(path: str) -> str:
    parts: list[str] = []
    for part in path.split("/"):
        if part == ".." and parts and parts[-1] != "..":
            parts.pop()
        elif part not in ("", ".") and not (part == ".." and isabs(path)):
            parts.append(part)
    return ("/" if isabs(path) else "") + "/".join(parts) or "."


def abspath(path: str) -> str:
    return normpath(join(_native.getcwd(), path))


def _kind(path: str) -> int | None:
    try:
        return _native.stat(path)[0] & _KIND_MASK
    except (OSError, ValueError):
        return None


def exists(path: str) -> bool:
    return _kind(path) is not None


def isdir(path: str) -> bool:
    return _kind(path) == _FOLDER


def isfile(path: str) -> bool:
    return _kind(path) == _FILE


def getsize(path: str) -> int:
    return _native.stat(path)[6]
