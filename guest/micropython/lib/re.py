"""MicroPython's regular expressions.

Its engine takes what it does not know for plain text, so patterns are translated first: counted
repeats and escapes are spelled out, and whatever cannot be is an error.
"""

import ure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

error = ValueError

_CONTROLS = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "A": "^", "Z": "$"}
_MAX_CACHED = 100
_cache: dict[str, Any] = {}


def _escaped(letter: str) -> str:
    if letter in _CONTROLS:
        return _CONTROLS[letter]
    if letter not in "dDsSwW" and (letter.isalpha() or letter.isdigit()):
        raise NotImplementedError("the escape \\" + letter + " in a regular expression")
    return "\\" + letter


def _repeat(term: str, bounds: str, lazy: bool) -> str:
    if "(" in term.replace("(?:", "").replace("\\(", ""):
        raise NotImplementedError("a counted repeat of a capturing group")
    low, comma, high = bounds.partition(",")
    least, mode = int(low or "0"), "?" if lazy else ""
    if comma and not high:
        return term * least + term + "*" + mode
    return term * least + (term + "?" + mode) * (int(high or low) - least)


def _translate(pattern: str) -> str:
    # One entry for each term; a group or a class becomes one term when it closes.
    terms: list[str] = []
    groups: list[int] = []
    class_start = None
    at = 0
    while at < len(pattern):
        letter = pattern[at]
        at += 1
        counted = letter == "{" and ure.match(r"(\d+,?\d*|,\d+)}(\??)", pattern[at:])
        if letter == "\\":
            terms.append(_escaped(pattern[at : at + 1]))
            at += 1
        elif class_start is not None:
            if letter > "\x7f":
                raise NotImplementedError("a character beyond ASCII in [...]")
            terms.append(letter)
            if letter == "]":
                terms[class_start:], class_start = ["".join(terms[class_start:])], None
        elif counted and terms:
            terms[-1] = _repeat(terms[-1], counted.group(1), bool(counted.group(2)))
            at += len(counted.group(0))
        elif letter == ")" and groups:
            start = groups.pop()
            terms[start:] = ["".join(terms[start:]) + ")"]
        else:
            if letter == "[":
                class_start = len(terms)
            elif letter == "(":
                if pattern[at : at + 1] == "?" and pattern[at : at + 2] != "?:":
                    raise NotImplementedError("named groups, look-around and inline flags")
                groups.append(len(terms))
            terms.append(_term(letter))
    return "".join(terms)


def _term(letter: str) -> str:
    if letter == ".":
        return "[^\n]"
    return letter if letter <= "\x7f" else "(?:" + letter + ")"


def _program(pattern: str) -> Any:
    if pattern not in _cache:
        if len(_cache) == _MAX_CACHED:
            _cache.clear()
        _cache[pattern] = ure.compile(_translate(pattern))
    return _cache[pattern]


class Pattern:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._program = _program(pattern)
        self.match = self._program.match
        self.search = self._program.search

    def fullmatch(self, text: str) -> Any:
        return _program("(?:" + self.pattern + ")$").match(text)

    def sub(self, replacement: str | Callable[[Any], str], text: str, count: int = 0) -> Any:
        # Of the escapes the engine knows only groups, and it expands a function's result too.
        if isinstance(replacement, str):
            pieces = replacement.split("\\\\")
            pieces = [piece.replace(r"\n", "\n").replace(r"\t", "\t") for piece in pieces]
            return self._program.sub("\\\\".join(pieces), text, count)
        return self._program.sub(lambda hit: replacement(hit).replace("\\", "\\\\"), text, count)

    def split(self, text: str, maxsplit: int = 0) -> Any:
        return self._program.split(text, maxsplit)

    def findall(self, text: str) -> list[object]:
        found: list[object] = []

        def keep(match: Any) -> str:
            groups = tuple([group or "" for group in match.groups()]) or (match.group(0),)
            found.append(groups if len(groups) > 1 else groups[0])
            return ""

        self.sub(keep, text)
        return found


def compile(pattern: str | Pattern, flags: int = 0) -> Pattern:
    if flags:
        raise NotImplementedError("flags of regular expressions")
    return pattern if isinstance(pattern, Pattern) else Pattern(pattern)


def match(pattern: str, text: str) -> Any:
    return compile(pattern).match(text)


def search(pattern: str, text: str) -> Any:
    return compile(pattern).search(text)


def fullmatch(pattern: str, text: str) -> Any:
    return compile(pattern).fullmatch(text)


def findall(pattern: str, text: str) -> list[object]:
    return compile(pattern).findall(text)


def sub(pattern: str, replacement: str | Callable[[Any], str], text: str, count: int = 0) -> Any:
    return compile(pattern).sub(replacement, text, count)


def split(pattern: str, text: str, maxsplit: int = 0) -> Any:
    return compile(pattern).split(text, maxsplit)


def escape(text: str) -> str:
    return "".join(
        ["\\" + letter if letter in "()[]{}?*+-|^$\\.&~# " else letter for letter in text]
    )
