"""Turns an uncaught exception into the result of a run."""

import errno
import sys

import _native

from .tools import unawaited

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_LIBRARY = sys.path[-1] + "/"
_SHOWN_REPEATS = 3
_MAX_MESSAGE = 100_000
_USE_CPYTHON = "Use the language `python` for the whole of CPython and its standard library."
_ERRNO_HINTS = {
    errno.ENOSPC: "The sandbox's files have reached its `disk` limit: remove some, or raise it.",
    errno.EROFS: "This path is read-only. Write in /work or /tmp, or in a mount marked `rw`.",
}


def missing_await_hint() -> str:
    for name in unawaited.values():
        return f"The tool {name} is async, so it runs only when awaited: write `await {name}(...)`."
    return ""


def _hint(error: BaseException, message: str) -> str:
    if isinstance(error, ImportError):
        return "MicroPython has only a small library. " + _USE_CPYTHON
    if isinstance(error, NotImplementedError) and message:
        return "MicroPython may lack this feature. " + _USE_CPYTHON
    if isinstance(error, AttributeError) and message.startswith(("module ", "'module' ")):
        return "MicroPython's modules lack many functions. " + _USE_CPYTHON
    if isinstance(error, MemoryError):
        return "The sandbox has reached its `memory` limit: hold less at once, or raise it."
    if isinstance(error, OSError) and isinstance(error.errno, int):
        return _ERRNO_HINTS.get(error.errno, "")
    return str(getattr(error, "hint", "")) or missing_await_hint()


def _message(error: BaseException) -> str:
    try:
        is_key = isinstance(error, KeyError) and len(error.args) == 1
        return (repr(error.args[0]) if is_key else str(error))[:_MAX_MESSAGE]
    except Exception:
        return "<exception str() failed>"


def _stack(error: BaseException, source_line: Callable[[str, int], str]) -> list[str]:
    runs: list[tuple[tuple[str, int, str], int]] = []
    for frame in _native.frames(error):
        if runs and runs[-1][0] == frame:
            runs[-1] = frame, runs[-1][1] + 1
        elif not frame[0].startswith(_LIBRARY):
            runs.append((frame, 1))
    lines = []
    for (filename, number, function), count in runs:
        place = f'  File "{filename}", line {number}' + (f", in {function}" if function else "")
        code = source_line(filename, number).strip()
        lines += ([place, "    " + code] if code else [place]) * min(count, _SHOWN_REPEATS)
        if count > _SHOWN_REPEATS:
            lines.append(f"  [Previous line repeated {count - _SHOWN_REPEATS} more times]")
    return ["Traceback (most recent call last):"] + lines if lines else []


def _exit(error: SystemExit) -> dict[str, object]:
    code = error.args[0] if error.args else None
    if code is None or (isinstance(code, int) and code == 0):
        return {"status": "ok"}
    is_number = isinstance(code, int)
    message = str(int(code)) if is_number else _message(error)
    traceback = "" if is_number else message + "\n"
    details = {"name": "SystemExit", "message": message, "traceback": traceback}
    return {"status": "error", "error": details, "exit_code": int(code) & 255 if is_number else 1}


def failure(error: BaseException, source_line: Callable[[str, int], str]) -> dict[str, object]:
    if isinstance(error, SystemExit):
        return _exit(error)
    name, message = type(error).__name__, _message(error)
    if name == "ImportError" and message.startswith("no module named"):
        name, message = "ModuleNotFoundError", "N" + message[1:]
    lines = _stack(error, source_line) + [f"{name}: {message}" if message else name, ""]
    status = "error"
    if isinstance(error, KeyboardInterrupt):
        status = "interrupted"
    elif isinstance(error, MemoryError):
        status = "out_of_memory"
    traceback, hint = "\n".join(lines), _hint(error, message)
    details = {"name": name, "message": message, "traceback": traceback, "hint": hint}
    return {"status": status, "error": details}
