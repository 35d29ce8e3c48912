"""Sets up the interpreter that every session starts from."""

import builtins
import importlib
import os
import site
import sys
from typing import NoReturn

from . import adapters, settings
from .calls import ToolError
from .displays import display
from .tools import tools
from .values import Opaque
from .warm_up import warm_up

# Importing these costs a session nothing. Each makes the image larger.
PRELOADED = """
    argparse array asyncio base64 bisect calendar collections concurrent.futures.thread contextlib
    copy csv dataclasses datetime decimal difflib encodings.ascii encodings.idna encodings.latin_1
    encodings.utf_8_sig enum fractions functools glob gzip hashlib heapq hmac itertools json logging
    math operator pathlib pickle pprint queue random re secrets shutil sqlite3 statistics string
    struct tempfile textwrap threading time traceback typing unicodedata urllib.parse uuid zoneinfo
    _strptime
"""


def leave(code: str | int | None = None) -> NoReturn:
    """Exit. Unlike the `exit` of `site`, this leaves standard input open for the next call."""
    raise SystemExit(code)


def boot() -> None:
    sys.argv[:] = [""]
    sys.path[:] = ["", os.path.dirname(os.__file__), settings.SITE_PACKAGES]
    os.environ.update(settings.BASE_ENVIRONMENT)
    site.sethelper()
    site.setcopyright()
    vars(builtins).update(
        exit=leave, quit=leave, display=display, tools=tools, ToolError=ToolError, Opaque=Opaque
    )
    adapters.install()
    for name in PRELOADED.split():
        importlib.import_module(name)
    warm_up()
    # What the working folder held at boot says nothing about a session's.
    sys.path_importer_cache.pop(os.getcwd(), None)
