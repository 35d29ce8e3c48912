"""CPython as a child process: bare, or with the argument `bubblewrap`, inside that.

Neither has sessions, so the child runs the least loop that makes one. It is the floor for anything
in a process of its own, not a product: it trusts its guest's messages.
"""

import marshal
import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..workloads import STOP_AFTER, check, step
from .driver import Driver, Session, serve

LOOP = """
import _signal, marshal, sys
def send(*message):
    data = marshal.dumps(message)
    sys.stdout.buffer.writelines([len(data).to_bytes(4), data])
    sys.stdout.buffer.flush()
def receive():
    size = int.from_bytes(sys.stdin.buffer.read(4))
    return marshal.loads(sys.stdin.buffer.read(size)) if size else None
def step(n):
    send("tool", n)
    return receive()
_signal.signal(_signal.SIGALRM, _signal.default_int_handler)
names = {"step": step}
while request := receive():
    code, inputs, timeout = request
    names.update(inputs)
    body, _, last = code.rpartition("\\n")
    try:
        if timeout: _signal.setitimer(_signal.ITIMER_REAL, timeout)
        if body: exec(body, names)
        send("value", eval(last, names))
    except KeyboardInterrupt:
        send("value", "stopped")
"""


def bubblewrap() -> list[str]:
    command = ["bwrap", "--unshare-all", "--new-session", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for path in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix):
        command += ["--ro-bind-try", path, path]
    return command


class Child(Session):
    def __init__(self, python: list[str]) -> None:
        command = [*python, "-S", "-c", LOOP]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.answers = self.process.stdin, self.process.stdout

    def exchange(self, message: Any) -> Any:
        data = marshal.dumps(message)
        self.input.writelines([len(data).to_bytes(4), data])
        self.input.flush()
        return marshal.loads(self.answers.read(int.from_bytes(self.answers.read(4))))

    def run(self, code: str, timeout: float = 0, **inputs: object) -> object:
        kind, value = self.exchange((code, inputs, timeout))
        while kind == "tool":
            kind, value = self.exchange(step(value))
        return value

    def cell(self, code: str) -> object:
        return self.run(code)

    def echo(self, text: str) -> object:
        return self.run("text", text=text)

    def spin(self) -> None:
        check(self.run("while True: pass\n0", STOP_AFTER), "stopped")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


class Process(Driver):
    def __init__(self, confined: bool) -> None:
        self.python = [
            *(bubblewrap() if confined else []),
            str(Path(sys.executable).resolve()),
            "-I",
        ]
        self.version = platform.python_version()
        if confined:
            self.version = subprocess.check_output(["bwrap", "--version"], text=True).split()[-1]

    def open(self) -> Session:
        return Child(self.python)

    def output(self, program: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            return subprocess.check_output([*self.python, "-c", program], cwd=folder, text=True)


if __name__ == "__main__":
    serve(Process(confined=sys.argv[1:] == ["bubblewrap"]))
