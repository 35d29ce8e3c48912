"""Runs a cell or a script in `__main__`."""

import sys

import __main__
import _native

from . import report, tools
from .values import Opaque, safe_repr

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BOM = b"\xef\xbb\xbf"
_LATIN_1 = (b"latin-1", b"latin1", b"latin_1", b"iso-8859-1", b"iso8859-1")

# For tracebacks: the code of each script and cell, by its file name.
_sources: dict[str, str] = {}


def decode_source(data: bytes) -> str:
    if data.startswith(_BOM):
        data = data[len(_BOM) :]
    for line in data.split(b"\n", 2)[:2]:
        declared = line.lower().partition(b"coding")[2] if line.lstrip().startswith(b"#") else b""
        if any(name in declared.split() or declared[1:].startswith(name) for name in _LATIN_1):
            return "".join([chr(byte) for byte in data])
    try:
        return data.decode()
    except UnicodeError:
        raise SyntaxError("the source is not UTF-8, and has no coding line that says Latin-1")


def _source_line(filename: str, number: int) -> str:
    try:
        if filename in _sources:
            source = _sources[filename]
        else:
            with open(filename, "rb") as file:
                source = decode_source(file.read())
        return source.split("\n", number)[number - 1]
    except (OSError, LookupError, MemoryError, SyntaxError):
        return ""


def _name_cell(code: str) -> str:
    # MicroPython keeps every file name for ever and searches them in turn, so only a cell whose
    # code can appear in a later traceback gets a name of its own.
    outlives = "def " in code or "lambda" in code
    return f"<cell {len(_sources) + 1}>" if outlives else "<cell>"


def _enter_script(script: dict[str, Any]) -> str:
    filename: str = script["filename"]
    sys.argv.clear()
    sys.argv.extend([filename] + (script.get("arguments") or []))
    if filename in ("-c", "-"):
        return "<string>" if filename == "-c" else "<stdin>"
    __main__.__file__ = filename
    return filename


def _evaluate(request: dict[str, Any]) -> dict[str, object]:
    code, script = request["code"], request.get("script")
    if isinstance(code, bytes):
        code = decode_source(code)
    filename = _enter_script(script) if script else _name_cell(code)
    _sources[filename] = code
    for name, given in (request.get("inputs") or {}).items():
        setattr(__main__, name, given)
    function, awaits = _native.compile_cell(code, filename)

    def execute() -> dict[str, object]:
        value = __import__("asyncio").run(function()) if awaits else function()
        if tools.unawaited:
            raise RuntimeError("a call of an async tool was never awaited, so it did not run")
        if value is None or not request.get("want_value"):
            return {"status": "ok"}
        return {"status": "ok", "value": value, "text": safe_repr(value)}

    return _native.call_guarded(execute)


def run(request: dict[str, Any]) -> dict[str, object]:
    tools.unawaited.clear()
    try:
        return _evaluate(request)
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and "asyncio" in sys.modules:
            sys.modules["asyncio"].new_event_loop()  # Its tasks must not wake in the next cell.
        return report.failure(error, _source_line)


def with_opaque_value(result: dict[str, Any]) -> dict[str, Any]:
    """For a value that holds itself, or is too deep or too large."""
    result["value"] = Opaque(type(result["value"]).__name__, result["text"])
    return result
