"""JSON, with CPython's common options and its errors."""

import ujson

import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


class JSONDecodeError(ValueError):
    def __init__(self, msg: str, doc: str, pos: int) -> None:
        before = doc[:pos]
        self.msg, self.doc, self.pos = msg, doc, pos
        self.lineno, self.colno = before.count("\n") + 1, pos - before.rfind("\n")
        super().__init__(f"{msg}: line {self.lineno} column {self.colno} (char {pos})")


def loads(text: str | bytes) -> Any:
    document = text if isinstance(text, str) else text.decode().removeprefix("\ufeff")
    try:
        return _native.parse_json(document)
    except ValueError as error:
        problem, position = error.args
    raise JSONDecodeError(problem, document, position)


def load(file: IO[Any]) -> Any:
    return loads(file.read())


def _escape(letter: str) -> str:
    code = ord(letter)
    if code > 0xFFFF:
        return _escape(chr(0xD7C0 + (code >> 10))) + _escape(chr(0xDC00 + (code & 0x3FF)))
    return letter if code < 0x80 else "\\u" + f"{code:04x}"


def dumps(
    value: object,
    *,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
    ensure_ascii: bool = True,
    default: Callable[[Any], object] | None = None,
) -> str:
    step = " " * indent if isinstance(indent, int) else indent
    comma, colon = separators or (", " if step is None else ",", ": ")

    def write_key(key: object) -> str:
        if not (key is None or isinstance(key, (str, int, float))):
            raise TypeError(f"keys must be str, int, float, bool or None, not {type(key).__name__}")
        return write(key if isinstance(key, str) else write(key, ""), "")

    def write(item: object, margin: str) -> str:
        if item is None or isinstance(item, (str, int, float)):
            text: str = ujson.dumps(item)
            return _NOT_FINITE.get(text, text)
        inner = margin + (step or "")
        if isinstance(item, dict):
            keys = sorted(item) if sort_keys else item
            brackets, parts = "{}", [write_key(k) + colon + write(item[k], inner) for k in keys]
        elif isinstance(item, (list, tuple)):
            brackets, parts = "[]", [write(part, inner) for part in item]
        elif default is not None:
            return write(default(item), margin)
        else:
            raise TypeError(f"Object of type {type(item).__name__} is not JSON serializable")
        body = inner + (comma + inner).join(parts) + margin if parts else ""
        return brackets[0] + body + brackets[1]

    text = write(value, "" if step is None else "\n")
    if ensure_ascii and len(text) != len(text.encode()):
        return "".join([_escape(letter) for letter in text])
    return text


def dump(value: object, file: IO[str], **options: Any) -> None:
    file.write(dumps(value, **options))
