"""Compiles the regular expressions that a cell spells out, before it runs.

They only wait in the cache of `re`, so a pattern that is misread or never used does no harm.
"""

import re
from contextlib import suppress

_MOST_PATTERNS = 16
# A call whose first argument is one short ASCII literal.
_CALL = re.compile(
    rb"""\bre\.(?:compile|search|match|fullmatch|findall|finditer|sub|subn|split)\(\s*"""
    rb"""(r?)(["'])((?:(?!\2)[ -~]){1,200})\2\s*[,)]"""
)
# With these a range can be wide, and then takes long to compile.
_WIDE = re.compile(rb"\\[uUN]")


def compile_patterns(source: bytes) -> None:
    for raw, _, pattern in _CALL.findall(source)[:_MOST_PATTERNS]:
        if (raw or b"\\" not in pattern) and not _WIDE.search(pattern):
            with suppress(Exception):
                re.compile(pattern.decode())
