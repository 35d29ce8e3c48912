"""Runs Python programs that make their own assertions in the sandbox."""

from support.cli import stdout_of

PRELUDE = """
import errno, os
from pathlib import Path
def failure(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
"""


def check(code, *flags):
    """The program has `os`, `Path`, and `failure`, which names the errno of a call."""
    assert stdout_of(f"{PRELUDE}{code}\nprint('done')", *flags) == "done\n"
