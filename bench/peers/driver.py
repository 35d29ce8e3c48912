"""Serves the requests of bench/contenders.py, one line of JSON each. driver.ts is its twin.

It needs only the standard library. Every result is checked: a failure must not pass for speed.
"""

import contextlib
import itertools
import json
import os
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from ..timing import time_once
from ..workloads import STOP_AFTER, check


class Session(ABC):
    """Keeps its variables between cells, and has `step` as a tool."""

    @abstractmethod
    def cell(self, code: str) -> object:
        """The value of the last line, which is an expression."""

    @abstractmethod
    def echo(self, text: str) -> object:
        """Hands the text to the guest, and has it handed back."""

    @abstractmethod
    def spin(self) -> None:
        """Runs an endless loop, and has it stopped after STOP_AFTER."""

    @abstractmethod
    def close(self) -> None: ...

    def copy(self) -> "Session":
        """A new session, restored from this one's state as bytes."""
        raise NotImplementedError


class Driver(ABC):
    version: str
    #: What the program that `output` is given is called, for a contender that runs files.
    file_name = ""
    comment = "#"

    @abstractmethod
    def open(self) -> Session: ...

    @abstractmethod
    def output(self, program: str) -> str:
        """What a whole program prints in a new sandbox."""

    def fresh(self, code: str) -> object:
        with contextlib.closing(self.open()) as session:
            return session.cell(code)

    def open_to_spin(self) -> Session:
        """For a contender whose timeout is set for the whole session."""
        return self.open()


def with_last_line(code: str, template: str) -> str:
    """For a contender that does not return the last expression by itself."""
    body, _, last = code.rpartition("\n")
    return f"{body}\n{template.format(last)}"


def repeat(count: int, action: Callable[[], object], right: object) -> float:
    start = time.perf_counter()
    for _ in range(count):
        check(action(), right)
    return (time.perf_counter() - start) / count


class Requests:
    """Each public method is a request. Those that take a `count` return the mean time of one."""

    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self._session: Session | None = None
        self._held = contextlib.ExitStack()
        self._serials = itertools.count()

    def _open(self) -> Session:
        return self._held.enter_context(contextlib.closing(self._driver.open()))

    def _lasting(self) -> Session:
        self._session = self._session or self._open()
        return self._session

    def leave_session(self) -> None:
        """A failure may have ended it, which must not fail the next measure too."""
        self._session = None

    def version(self) -> str:
        return self._driver.version

    def fresh(self, count: int, code: str, right: object) -> float:
        return repeat(count, lambda: self._driver.fresh(code), right)

    def cell(self, count: int, code: str, right: object) -> float:
        session = self._lasting()
        return repeat(count, lambda: session.cell(code), right)

    def new_fresh(self, count: int, code: str, right: object) -> float:
        """As `fresh`, with a source that no earlier request has had."""
        return repeat(count, lambda: self._driver.fresh(self._unlike_any(code)), right)

    def new_cell(self, count: int, code: str, right: object) -> float:
        session = self._lasting()
        return repeat(count, lambda: session.cell(self._unlike_any(code)), right)

    def _unlike_any(self, code: str) -> str:
        return f"{self._driver.comment} {next(self._serials)}\n{code}"

    def value(self, code: str) -> object:
        return self._lasting().cell(code)

    def echo(self, count: int, size: int) -> float:
        session, text = self._lasting(), "0123456789" * (size // 10)
        return repeat(count, lambda: session.echo(text), text)

    def copy(self, count: int, setup: str, code: str, right: object) -> float:
        session = self._lasting()
        session.cell(setup)

        def use_copy() -> object:
            session.cell(code)
            with contextlib.closing(session.copy()) as copy:
                return copy.cell(code)

        return repeat(count, use_copy, right)

    def stop(self) -> float:
        """How late an endless loop ends."""
        with contextlib.closing(self._driver.open_to_spin()) as session:
            check(session.cell("1+1"), 2)
            return time_once(session.spin) - STOP_AFTER

    def hold(self, sessions: int) -> None:
        for _ in range(sessions):
            check(self._open().cell("1+1"), 2)

    def output(self, program: str, name: str) -> str:
        self._driver.file_name = name
        return self._driver.output(program)

    def close(self) -> None:
        self._held.close()


def serve(driver: Driver) -> None:
    # Whatever a contender prints, or reads, must not mix with the requests.
    lines, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    requests = Requests(driver)
    for line in lines:
        arguments = json.loads(line)
        answer: dict[str, Any]
        try:
            answer = {"value": getattr(requests, arguments.pop("request"))(**arguments)}
        except NotImplementedError:
            answer = {"absent": True}
        except Exception as error:
            answer = {"error": f"{type(error).__name__}: {error}"}
            requests.leave_session()
        print(json.dumps(answer), file=answers, flush=True)
    requests.close()
