"""The SDKs and plain JSON-RPC against `cloche serve`."""

import contextlib
import itertools
import json
from unittest import mock

from websockets.sync.client import connect

from support import rpc
from support.serve import PATIENCE, serving

REDIRECT = """
import cloche._session
def redirected(options, take=cloche._session._take_server):
    options.setdefault("url", {url!r})
    options.setdefault("api_key", {key!r})
    return take(options)
"""
_default_server = None


def serving_wasm(*flags):
    return serving("--tier", "wasm", "--allow-tier", "wasm", "--timeout", "5m", *flags)


def keywords(server):
    """What points the Python SDK at `server`."""
    return {"url": server.url, "api_key": server.key}


@contextlib.contextmanager
def by_default(server):
    """Sends the Python SDK's sessions to `server`, unless that is None."""
    if server is None:
        yield
        return
    exec(REDIRECT.format(url=server.url, key=server.key), made := {})
    with (
        mock.patch("cloche._session._take_server", made["redirected"]),
        mock.patch(f"{__name__}._default_server", server),
    ):
        yield


def preamble():
    """Code that imports the SDK in another process, with the same default as here."""
    if _default_server is None:
        return "import cloche\n"
    code = REDIRECT.format(url=_default_server.url, key=_default_server.key)
    return code + "cloche._session._take_server = redirected\n"


class Client(rpc.Client):
    """As the client of `cloche rpc`, over a WebSocket."""

    def __init__(self, server, **options):
        self.held = contextlib.ExitStack()
        opening = connect(
            f"ws://127.0.0.1:{server.port}/rpc",
            additional_headers={"Authorization": f"Bearer {server.key}"},
            proxy=None,
            open_timeout=PATIENCE,
            close_timeout=PATIENCE,
            ping_interval=None,
            max_size=None,
            **options,
        )
        self.socket = self.held.enter_context(opening)
        self.ids = itertools.count(1)

    def __exit__(self, *error):
        self.held.close()

    def write(self, line):
        self.socket.send(line, text=True)

    def read(self):
        return json.loads(self.socket.recv(PATIENCE))
