"""Python's values to and from the exact JSON of docs/reference/rpc.md."""

import base64
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from cloche import _values
from cloche._errors import Error

_MARKERS = frozenset({"$bytes", "$float", "$pairs", "$tag", "$text"})
#: A server could not say which request it had failed to read.
_DEEPEST = 256
_TOO_DEEP = f"a value holds itself, or nests too deep for a server, which reads {_DEEPEST} levels"
_LARGEST_PLAIN = 2**53 - 1
#: Comparing a longer integer with a `Decimal`, as a set may have to, takes quadratic time.
_MOST_KEY_BITS = 16384


def _is_plain_text(text: object) -> bool:
    try:
        return isinstance(text, str) and (text.isascii() or bool(text.encode()))
    except UnicodeEncodeError:
        return False


def _marked(marker: str, content: object, depth: int) -> dict[str, object]:
    return {marker: _written(content, depth + 1)}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _written(value: Any, depth: int) -> object:
    """What `json` can write exactly. The top has the `depth` 1."""
    if depth > _DEEPEST:
        raise Error(_TOO_DEEP)
    if isinstance(value, str):
        if _is_plain_text(value):
            return value
        return _marked("$text", _base64(value.encode(errors="surrogatepass")), depth)
    if isinstance(value, int):
        if abs(value) <= _LARGEST_PLAIN:
            return value
        return _marked("$tag", ["bigint", int.__format__(value, "x")], depth)
    if isinstance(value, float):
        return value if math.isfinite(value) else _marked("$float", json.dumps(value), depth)
    if value is None:
        return None
    if isinstance(value, bytes):
        return _marked("$bytes", _base64(value), depth)
    if isinstance(value, list):
        return [_written(item, depth + 1) for item in value]
    if type(value) is dict:
        if all(map(_is_plain_text, value)) and not (len(value) == 1 and value.keys() <= _MARKERS):
            return {key: _written(item, depth + 1) for key, item in value.items()}
        return _marked("$pairs", [[*pair] for pair in value.items()], depth)
    tag, content = ("tuple", [*value]) if isinstance(value, tuple) else _values.encode(value)
    return _written(content, depth) if tag is None else _marked("$tag", [tag, content], depth)


def encode_message(message: Mapping[str, object], /) -> bytes:
    try:
        plain = _written(message, 1)
        return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).encode()
    except RecursionError:
        raise Error(_TOO_DEEP) from None


def _holds_huge_integer(key: object) -> bool:
    if isinstance(key, tuple):
        return any(map(_holds_huge_integer, key))
    return isinstance(key, int) and key.bit_length() > _MOST_KEY_BITS


def _can_be_keys(keys: Iterable[object]) -> bool:
    """A guest could pick keys that all collide. The hash of text is keyed."""
    others = [key for key in keys if not isinstance(key, str)]
    if any(map(_holds_huge_integer, others)):
        return False
    try:
        hashes = sorted(map(hash, others))
    except (TypeError, ValueError):
        return False
    runs = (len([*same]) for _, same in itertools.groupby(hashes))
    return sum(run * (run - 1) // 2 for run in runs) <= 64 * len(hashes)


def _unhashable(kind: str, parts: str) -> _values.Opaque:
    return _values.Opaque(kind, f"<{kind} with {parts} that cannot be hashed>")


def _read_tag(tag: str, content: object) -> object:
    if not isinstance(content, list) or tag not in ("tuple", "set", "frozenset"):
        return _values.decode(tag, content)
    if tag == "tuple":
        return tuple(content)
    if not _can_be_keys(content):
        return _unhashable(tag, "members")
    return set(content) if tag == "set" else frozenset(content)


def _read_object(pairs: list[tuple[str, Any]]) -> object:
    """It gets pairs, since a guest's map that has one key twice is not a marker."""
    match pairs:
        case [("$bytes", str(text))]:
            return base64.b64decode(text)
        case [("$text", str(text))]:
            return base64.b64decode(text).decode(errors="surrogatepass")
        case [("$float", str(text))]:
            return float(text)
        case [("$pairs", list(entries))]:
            is_sound = _can_be_keys(key for key, _ in entries)
            return dict(entries) if is_sound else _unhashable("dict", "keys")
        case [("$tag", [str(tag), content])]:
            return _read_tag(tag, content)
        case [(marker, _)] if marker in _MARKERS:
            raise ValueError(f"the content of {marker} is not valid")
    return dict(pairs)


def decode_message(text: bytes, /) -> Any:
    """The server has bounded what its guest sent."""
    try:
        return json.loads(text, object_pairs_hook=_read_object)
    except (ValueError, TypeError, RecursionError) as problem:
        raise Error(f"cannot read the server's message: {problem}") from None
