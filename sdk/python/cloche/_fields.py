"""Arguments as the fields of a request, and the fields of an answer as this package's classes."""

from collections.abc import Mapping
from typing import Any

from ._errors import Error
from ._options import AnyPath, Data
from ._platform import encode_path
from ._result import Effect, FileChange, GuestError, Pending, Result, Usage


def as_exact_path(path: AnyPath) -> bytes:
    try:
        return encode_path(path)
    except (TypeError, UnicodeError) as problem:
        raise Error(f"not a path: {problem}") from None


def as_bytes(data: Data) -> bytes:
    try:
        return data if isinstance(data, bytes) else bytes(memoryview(data))
    except TypeError:
        raise Error(f"expected bytes, not {type(data).__name__}") from None


def built(kind: type[Any], fields: Mapping[str, Any]) -> Any:
    """Fields that a later server has added are left out."""
    return kind(*(fields.get(name) for name in kind.__match_args__))


def to_pending(fields: Mapping[str, Any] | None) -> Pending | None:
    if fields is None:
        return None
    others = [Pending(other["tool"], other["arguments"]) for other in fields.get("others", ())]
    return Pending(fields["tool"], fields["arguments"], fields.get("id", ""), others)


def to_result(fields: Mapping[str, Any]) -> Result:
    result: Result = built(Result, fields)
    if error := fields["error"]:
        result.error = built(GuestError, error | {"hint": error["hint"] or ""})
    result.pending = to_pending(fields["pending"])
    result.effects = [built(Effect, effect) for effect in fields["effects"]]
    result.usage = built(Usage, fields["usage"])
    result.files = [built(FileChange, file) for file in fields.get("files", ())]
    result.lost = fields.get("lost", [])
    return result
