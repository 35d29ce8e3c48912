"""`cloche serve` on a free port of the loopback address, for as long as a `with` block lasts."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.cli import CLOCHE

KEY = "e2b_" + "5eed" * 10
PATIENCE = 120


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Server:
    process: subprocess.Popen
    #: What it printed as it started.
    banner: str
    url: str
    key: str
    log_file: Path

    @property
    def port(self):
        return int(self.url.rpartition(":")[2])

    @property
    def env(self):
        """The variables that point E2B's SDKs at this server."""
        return {"E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url, "E2B_API_KEY": self.key}

    def connection(self):
        return contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, PATIENCE))

    def request(self, method, path, body=None, headers=None):
        """A dict goes as JSON. The key is sent unless `headers` is given."""
        with self.connection() as link:
            data = json.dumps(body) if isinstance(body, dict) else body
            link.request(
                method, path, data, {"X-API-Key": self.key} if headers is None else headers
            )
            response = link.getresponse()
            return Reply(response.status, response.headers, response.read())

    def create(self, template="base", **fields):
        """The description of a new sandbox."""
        reply = self.request("POST", "/v2/sandboxes", {"templateID": template, **fields})
        assert reply.status == 201, reply.body
        return reply.json

    def log(self):
        """The lines that it has logged so far."""
        lines = self.log_file.read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def stop(self):
        """Stops it as an operator would, and returns its exit status."""
        self.process.terminate()
        return self.process.wait(PATIENCE)


@contextlib.contextmanager
def serving(*flags, key=KEY, env=None, port=0):
    """Yields a `Server`, with a state folder of its own unless `flags` name one.

    With `key=None` the server makes its key. `env` is added to its environment.
    """
    with tempfile.TemporaryDirectory() as folder:
        log_file = Path(folder, "log")
        command = [CLOCHE, "serve", "--state-dir", Path(folder, "state"), *flags]
        with (
            log_file.open("wb") as log,
            subprocess.Popen(
                [*command, "--listen", f"127.0.0.1:{port}"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env={**os.environ, "CLOCHE_API_KEY": key or "", **(env or {})},
            ) as process,
        ):
            try:
                banner = "".join(process.stdout.readline() for _ in range(4))
                shown = dict(re.findall(r"^export (\w+)=(.*)$", banner, re.MULTILINE))
                assert shown, log_file.read_text()
                url = shown["E2B_API_URL"]
                server = Server(process, banner, url, key or shown["E2B_API_KEY"], log_file)
                yield server
                if process.returncode is None:
                    assert server.stop() == 0, log_file.read_text()[-4000:]
            finally:
                process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(PATIENCE)
                process.kill()
