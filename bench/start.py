"""The command line's start, as a whole process."""

from collections.abc import Iterator

from .figures import Figure, relative
from .host import CLOCHE, PYTHON, printing_one
from .timing import time_in_turns


def measure() -> Iterator[Figure]:
    ours, theirs = time_in_turns(
        printing_one(CLOCHE, "run"), printing_one(PYTHON, "-I"), rounds=100
    )
    yield relative("`cloche run -c 'print(1)'`", ours, "`python3 -I`", theirs)
