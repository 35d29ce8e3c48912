"""What a server's history costs a cell."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator

import cloche

from .figures import Figure, relative
from .host import CLOCHE
from .store import ON_DISK
from .timing import time_in_turns

KEY = "e2b_" + "0" * 40
CELLS = {
    "a cell": "1 + 1",
    "a cell that prints 4 KiB and calls a tool": "print('x' * 4096); add(1, 2)",
}
BATCH = 100


@contextlib.contextmanager
def remote_session(*flags: str) -> Iterator[cloche.Session]:
    with (
        tempfile.TemporaryDirectory(dir=ON_DISK) as state,
        subprocess.Popen(
            [
                CLOCHE,
                "serve",
                "--listen",
                "127.0.0.1:0",
                "--tier",
                "wasm",
                "--state-dir",
                state,
                *flags,
            ],
            env={**os.environ, "CLOCHE_API_KEY": KEY},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as server,
    ):
        try:
            assert server.stdout
            line = next(line for line in server.stdout if "E2B_API_URL" in line)
            url = line.strip().partition("=")[2]
            with cloche.Session(url=url, api_key=KEY, tools={"add": lambda a, b: a + b}) as session:
                yield session
        finally:
            server.terminate()


def batch_of(session: cloche.Session, code: str) -> Callable[[], None]:
    def run() -> None:
        for _ in range(BATCH):
            if (result := session.run(code)).status != "ok":
                raise RuntimeError(f"the cell gave {result}")

    return run


def measure() -> Iterator[Figure]:
    with remote_session() as recorded, remote_session("--history-size", "0") as plain:
        for name, code in CELLS.items():
            on, off = time_in_turns(batch_of(recorded, code), batch_of(plain, code), rounds=31)
            yield relative(
                f"{name} over url=, with history", on / BATCH, "without", off / BATCH, 1.5
            )
        if not recorded.history() or plain.history():
            raise RuntimeError("the histories are not on and off as they were set")
