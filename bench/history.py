"""What a server's history costs a cell."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator

import cloche

from .figures import Figure, relative
from .server_process import KEY, serving
from .store import ON_DISK
from .timing import time_in_turns

CELLS = {
    "a cell": "1 + 1",
    "a cell that prints 4 KiB and calls a tool": "print('x' * 4096); add(1, 2)",
}
BATCH = 100


@contextlib.contextmanager
def remote_session(*flags: str) -> Iterator[cloche.Session]:
    with (
        tempfile.TemporaryDirectory(dir=ON_DISK) as state,
        serving(state, *flags) as (url, _),
        cloche.Session(url=url, api_key=KEY, tools={"add": lambda a, b: a + b}) as session,
    ):
        yield session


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
