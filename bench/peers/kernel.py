"""ipykernel, through jupyter_client on Unix sockets. A tool call is a request for input."""

import ast
import tempfile
import threading
from importlib.metadata import version
from typing import Any

from jupyter_client.manager import KernelManager

from ..workloads import STOP_AFTER, check, step
from .driver import Driver, Session, serve

TIMEOUT = 120


class Kernel(Session):
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory()
        self.manager = KernelManager(transport="ipc", ip=f"{self.folder.name}/kernel")
        self.manager.start_kernel(
            cwd=self.folder.name, extra_arguments=["--HistoryManager.enabled=False"]
        )
        self.client = self.manager.client()
        self.client.start_channels(hb=False)

    def execute(self, code: str, **options: Any) -> Any:
        """The content of the reply. This never waits for the slower channel of outputs."""
        return self.client.execute(code, reply=True, timeout=TIMEOUT, **options)["content"]

    def cell(self, code: str) -> object:
        body, _, last = code.rpartition("\n")
        if "step(" in body:
            self.interact(f"def step(n): return int(input(n))\n{body}")
            body = ""
        reply = self.execute(body, silent=True, user_expressions={"value": last})
        check(reply["status"], "ok")
        return ast.literal_eval(reply["user_expressions"]["value"]["data"]["text/plain"])

    def interact(self, code: str) -> str:
        """Runs code, answers its requests for input, and returns what it prints."""
        printed = []

        def on_output(message: Any) -> None:
            if message["content"].get("name") == "stdout":
                printed.append(message["content"]["text"])

        def on_input(message: Any) -> None:
            self.client.input(str(step(int(message["content"]["prompt"]))))

        reply = self.client.execute_interactive(
            code, timeout=TIMEOUT, output_hook=on_output, stdin_hook=on_input
        )
        check(reply["content"]["status"], "ok")
        return "".join(printed)

    def echo(self, text: str) -> object:
        return self.cell(repr(text))

    def spin(self) -> None:
        threading.Timer(STOP_AFTER, self.manager.interrupt_kernel).start()
        check(self.execute("while True: pass")["ename"], "KeyboardInterrupt")

    def close(self) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)
        self.folder.cleanup()


class Ipykernel(Driver):
    version = version("ipykernel")

    def open(self) -> Session:
        return Kernel()

    def output(self, program: str) -> str:
        kernel = Kernel()
        try:
            kernel.client.wait_for_ready(TIMEOUT)
            return kernel.interact(program)
        finally:
            kernel.close()


if __name__ == "__main__":
    serve(Ipykernel())
