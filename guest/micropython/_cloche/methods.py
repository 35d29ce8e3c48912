"""Common methods of built-in types that MicroPython lacks. They are looked up when its own fail."""

from ucollections import OrderedDict


def format_value(value: object, specification: str = "") -> str:
    return ("{:" + specification + "}").format(value)


def _title(text: str) -> str:
    pairs = zip(" " + text, text)
    return "".join([this.lower() if before.isalpha() else this.upper() for before, this in pairs])


def _zfill(text: str, width: int) -> str:
    sign = text[:1] if text[:1] in ("+", "-") else ""
    return sign + "0" * (width - len(text)) + text[len(sign) :]


def _move_to_end(table: dict[object, object], key: object) -> None:
    table[key] = table.pop(key)


_METHODS: dict[type, dict[str, object]] = {
    str: {
        "capitalize": lambda text: text[:1].upper() + text[1:].lower(),
        "casefold": str.lower,
        "isalnum": lambda text: bool(text) and all(c.isalpha() or c.isdigit() for c in text),
        "ljust": lambda text, width, fill=" ": text + fill * (width - len(text)),
        "removeprefix": lambda text, start: text[len(start) :] if text.startswith(start) else text,
        "removesuffix": lambda text, end: text[: -len(end)] if end and text.endswith(end) else text,
        "rjust": lambda text, width, fill=" ": fill * (width - len(text)) + text,
        "title": _title,
        "zfill": _zfill,
    },
    OrderedDict: {"move_to_end": _move_to_end},
    int: {"bit_length": lambda number: len(bin(number).lstrip("-0b"))},
    float: {"is_integer": lambda number: number % 1 == 0},
}


def find_method(value: object, name: str) -> object:
    return _METHODS[type(value)].get(name)
