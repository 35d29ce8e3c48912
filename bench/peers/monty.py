"""pydantic-monty, with a warm pool whose workers are never recycled, and no cap on tool calls."""

import contextlib
from importlib.metadata import version
from typing import Any

from pydantic_monty import CollectString, Monty, MontyRuntimeError

from ..workloads import STOP_AFTER, step
from .driver import Driver, Session, serve

TOOLS = {"step": step}


class MontySession(Session):
    def __init__(self, pool: Any, **limits: float) -> None:
        self.pool = pool
        self.stack = contextlib.ExitStack()
        checkout = pool.checkout(limits={"max_suspensions": 10**9, **limits})
        self.session = self.stack.enter_context(checkout)

    def cell(self, code: str) -> object:
        return self.session.feed_run(code, external_lookup=TOOLS)

    def echo(self, text: str) -> object:
        return self.session.feed_run("text", inputs={"text": text})

    def spin(self) -> None:
        with contextlib.suppress(MontyRuntimeError):
            self.cell("while True: pass")

    def copy(self) -> Session:
        copy = MontySession(self.pool)
        copy.session.load_session(self.session.dump())
        return copy

    def close(self) -> None:
        self.stack.close()


class MontyDriver(Driver):
    version = version("pydantic-monty")

    def __init__(self, pool: Any) -> None:
        self.pool = pool

    def open(self) -> Session:
        return MontySession(self.pool)

    def open_to_spin(self) -> Session:
        return MontySession(self.pool, max_feed_duration_secs=STOP_AFTER)

    def fresh(self, code: str) -> object:
        with self.pool.checkout() as session:
            return session.feed_run(code)

    def output(self, program: str) -> str:
        printed = CollectString()
        with self.pool.checkout() as session:
            session.feed_run(program, print_callback=printed)
        return str(printed.output)


if __name__ == "__main__":
    with Monty(max_processes=64, max_checkouts_per_worker=None) as workers:
        serve(MontyDriver(workers))
