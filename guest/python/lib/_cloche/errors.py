"""Turns the exception that ended a run into its result."""

import linecache
import os
import sys
import traceback
from collections import deque
from types import TracebackType
from typing import Any

from .chains import chain_of
from .hints import hint_for

_OUR_FOLDER = os.path.dirname(__file__) + "/"
_ALREADY_SHOWN = "_shown_by_excepthook"
_LOST_EXCEPTION = ("without exception set", "without setting an exception")
# Runaway recursion under a raised limit leaves millions of frames, which take seconds to format.
_MOST_FRAMES = 2000
_FRAMES_AT_EACH_END = 100


def pass_to_excepthook(error: BaseException) -> None:
    if not isinstance(error, SystemExit):
        sys.excepthook(type(error), error, error.__traceback__)
        vars(error)[_ALREADY_SHOWN] = True


def report(error: BaseException, limit: int) -> dict[str, Any]:
    if isinstance(error, SystemExit):
        return _report_exit(error.code, limit)
    # CPython 3.13.5 loses an exception if it has no memory for a frame object while unwinding.
    if type(error) is SystemError and str(error).endswith(_LOST_EXCEPTION):
        error = MemoryError().with_traceback(error.__traceback__)
    _shorten_tracebacks(error)
    status = "error"
    if isinstance(error, KeyboardInterrupt):
        status = "interrupted"
    elif isinstance(error, MemoryError):
        status = "out_of_memory"
        traceback.clear_frames(error.__traceback__)
    details = {
        "name": type(error).__name__,
        "message": _cut(_safe_str(error), limit),
        "traceback": "" if _ALREADY_SHOWN in vars(error) else _cut(_format(error), limit),
        "hint": hint_for(error),
    }
    return {"status": status, "error": details}


def _report_exit(code: object, limit: int) -> dict[str, Any]:
    if code is None or isinstance(code, int):
        exit_code = (code or 0) & 0xFF
        message, shown = str(exit_code), ""
    else:
        exit_code = 1
        message = _cut(_safe_str(code), limit)
        shown = message + "\n"
    if exit_code == 0:
        return {"status": "ok"}
    details = {"name": "SystemExit", "message": message, "traceback": shown}
    return {"status": "error", "error": details, "exit_code": exit_code}


def _shorten_tracebacks(error: BaseException) -> None:
    for link in chain_of(error):
        entry = link.__traceback__
        count = 0
        last: deque[TracebackType] = deque(maxlen=_FRAMES_AT_EACH_END)
        while entry is not None:
            count += 1
            if count == _FRAMES_AT_EACH_END:
                end_of_head = entry
            last.append(entry)
            entry = entry.tb_next
        if count > _MOST_FRAMES:
            end_of_head.tb_next = last[0]
            link.add_note(f"[{count - 2 * _FRAMES_AT_EACH_END} frames in the middle are not shown]")


def _format(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.text is None and error.filename and error.lineno:
        # For an error found after parsing, the compiler looks for the line in a real file.
        error.text = linecache.getline(error.filename, error.lineno) or None
    summary = traceback.TracebackException.from_exception(error, compact=True)
    pending = [summary]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not _is_ours(frame)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(summary.format())


def _is_ours(frame: traceback.FrameSummary) -> bool:
    # CPython hides importlib's frames only where they are not broken up by ours.
    return frame.filename.startswith((_OUR_FOLDER, "<frozen importlib._bootstrap"))


def _safe_str(value: object) -> str:
    try:
        return str(value)
    except Exception:
        return "<exception str() failed>"


def _cut(text: str, limit: int) -> str:
    gap = "\n...\n"
    if len(text) <= limit:
        return text
    half = max(limit - len(gap), 2) // 2
    return text[:half] + gap + text[-half:]
