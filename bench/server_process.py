"""A `cloche serve` of the wasm tier, on loopback."""

import contextlib
import os
import subprocess
from collections.abc import Iterator

from .host import CLOCHE

KEY = "e2b_" + os.urandom(20).hex()


@contextlib.contextmanager
def serving(state: str, *flags: str) -> Iterator[tuple[str, subprocess.Popen[str]]]:
    """Yields its URL and its process, which is stopped afterwards."""
    place = ["--listen", "127.0.0.1:0", "--tier", "wasm", "--state-dir", state]
    with subprocess.Popen(
        [CLOCHE, "serve", *place, *flags],
        env={**os.environ, "CLOCHE_API_KEY": KEY},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            assert server.stdout
            line = next(line for line in server.stdout if "E2B_API_URL" in line)
            yield line.strip().partition("=")[2], server
        finally:
            server.terminate()
