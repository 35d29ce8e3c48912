"""A client of `cloche rpc` that shows every message."""

import itertools
import json
import subprocess

from support.cli import CLOCHE

SPIN = "print('up', flush=True)\nwhile True: pass"


class Client:
    def __init__(self, *flags):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([CLOCHE, "rpc", *flags], **pipes)
        self.ids = itertools.count(1)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.stdin.close()
        try:
            assert self.process.wait(30) == 0
        finally:
            self.process.kill()
            self.process.stdout.close()

    def write(self, line):
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def start(self, method, **params):
        number = next(self.ids)
        self.send(id=number, method=method, params=params)
        return number

    def read(self):
        return json.loads(self.process.stdout.readline())

    def response(self):
        """The next message that is not output."""
        while (message := self.read()).get("method") == "output":
            pass
        return message

    def ask(self, method, **params):
        number = self.start(method, **params)
        message = self.response()
        assert message["id"] == number
        return message

    def call(self, method, **params):
        message = self.ask(method, **params)
        assert "result" in message, message
        return message["result"]

    def open(self, **options):
        return self.call("open", options=options)["session"]

    def spin(self, session):
        """Returns once the code runs."""
        number = self.start("run", session=session, code=SPIN, stream=True)
        assert self.read()["params"]["call"] == number
        return number
