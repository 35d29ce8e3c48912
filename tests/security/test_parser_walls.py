"""The real programs raise their walls. unit/wall_test.cc shows what each wall stops."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import cloche
import pytest
from support.cli import CLOCHE
from support.leaks import children, eventually, live_children
from support.loopback import serving
from support.walls import is_confined

RUNTIME = CLOCHE.parent.parent / "libexec" / "cloche"


def proxy():
    [pid] = [pid for pid, command in live_children().items() if "cloche-proxy" in command]
    return pid


def test_the_proxy_is_confined():
    with (
        serving(BaseHTTPRequestHandler) as server,
        cloche.Session(tier="jail", language="bash", allow_hosts=[server.host]),
    ):
        assert is_confined(proxy())


def test_the_proxy_has_nothing_of_the_hosts(monkeypatch, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can act as another user")
    monkeypatch.setenv("UNRELATED_TOKEN", "private")
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    with serving(BaseHTTPRequestHandler) as server, (tmp_path / "open").open("w") as file:
        os.set_inheritable(file.fileno(), True)
        secrets = {"TOKEN": cloche.Secret("value", hosts=[server.host])}
        with cloche.Session(
            tier="jail", language="bash", allow_hosts=[server.host], secrets=secrets
        ):
            folder = Path(f"/proc/{proxy()}")
            environment = (folder / "environ").read_text()
            assert f"SSL_CERT_DIR={tmp_path}" in environment
            assert "UNRELATED_TOKEN" not in environment and "HOME=" not in environment
            held = sorted(str(link.readlink()).split(":")[0] for link in (folder / "fd").iterdir())
            # The pipe is its standard output, on which it reports requests for the history.
            assert held == ["/dev/null"] * 2 + ["pipe"] + ["socket"] * 2
            assert str((folder / "fd/1").readlink()).startswith("pipe:")


def test_a_module_is_compiled_by_a_confined_process(tmp_path):
    command = [RUNTIME / "cloche-compile", "plain", RUNTIME / "python.wasm", tmp_path / "code"]
    with subprocess.Popen(command) as compiler:
        try:
            [child] = eventually(lambda: children(compiler.pid))
            eventually(lambda: is_confined(child))
        finally:
            compiler.kill()
    eventually(lambda: child not in live_children())
    assert os.listdir(tmp_path) == []
