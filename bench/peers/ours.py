"""Cloche, through its Python SDK and with its default limits. The argument is the language."""

import subprocess
import sys
from pathlib import Path

import cloche

from ..host import CLOCHE
from ..workloads import STOP_AFTER, check, step
from .driver import Driver, Session, serve

LANGUAGE = sys.argv[1]
LOOP = "for (;;) {}" if LANGUAGE == "javascript" else "while True: pass"


def succeeded(result: cloche.Result) -> cloche.Result:
    if result.status != "ok":
        raise RuntimeError(f"{result.status}: {result.error}")
    return result


class ClocheSession(Session):
    def __init__(self, session: cloche.Session) -> None:
        self.session = session

    def cell(self, code: str) -> object:
        if LANGUAGE == "javascript":
            code = code.replace("step(n)", "await step(n)")
        return succeeded(self.session.run(code)).value

    def echo(self, text: str) -> object:
        return succeeded(self.session.run("text", inputs={"text": text})).value

    def spin(self) -> None:
        check(self.session.run(LOOP, timeout=STOP_AFTER).status, "timeout")

    def copy(self) -> Session:
        return ClocheSession(cloche.Session.restore(self.session.snapshot(), tools=[step]))

    def close(self) -> None:
        self.session.close()


class Cloche(Driver):
    version = cloche.__version__
    comment = "//" if LANGUAGE == "javascript" else "#"

    def open(self) -> Session:
        return ClocheSession(cloche.Session(language=LANGUAGE, tools=[step]))

    def fresh(self, code: str) -> object:
        return succeeded(cloche.run(code, language=LANGUAGE)).value

    def output(self, program: str) -> str:
        """The SDK runs cells; the command line runs whole programs."""
        script = Path(self.file_name)
        script.write_text(program)
        return subprocess.check_output([CLOCHE, "run", script], text=True)


if __name__ == "__main__":
    serve(Cloche())
