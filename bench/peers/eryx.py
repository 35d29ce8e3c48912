"""pyeryx. One `Sandbox` serves all fresh runs, since each `execute` on it starts anew."""

import contextlib
from importlib.metadata import version

import eryx

from ..workloads import STOP_AFTER, step
from .driver import Driver, Session, serve, with_last_line


class EryxSession(Session):
    def __init__(self, timeout_ms: int | None = None) -> None:
        self.text = ""
        tools = {"step": step, "take": lambda: self.text}
        callbacks = [{"name": name, "fn": tool, "description": ""} for name, tool in tools.items()]
        self.session = eryx.Session(callbacks=callbacks, execution_timeout_ms=timeout_ms)

    def cell(self, code: str) -> object:
        # Its tools are async, and take only keywords.
        code = code.replace("step(n)", "await step(n=n)")
        return self.session.execute(with_last_line(code, "result = {}")).result

    def echo(self, text: str) -> object:
        self.text = text
        return self.cell("await take()")

    def spin(self) -> None:
        with contextlib.suppress(eryx.TimeoutError):
            self.session.execute("while True: pass")

    def copy(self) -> Session:
        copy = EryxSession()
        copy.session.restore_state(self.session.snapshot_state())
        return copy

    def close(self) -> None:
        del self.session


class Eryx(Driver):
    version = version("pyeryx")

    def __init__(self) -> None:
        self.sandbox = eryx.Sandbox(resource_limits=eryx.ResourceLimits.unlimited())

    def open(self) -> Session:
        return EryxSession()

    def open_to_spin(self) -> Session:
        return EryxSession(round(STOP_AFTER * 1000))

    def fresh(self, code: str) -> object:
        return self.sandbox.execute(with_last_line(code, "result = {}")).result

    def output(self, program: str) -> str:
        return str(self.sandbox.execute(program).stdout_text)


if __name__ == "__main__":
    serve(Eryx())
