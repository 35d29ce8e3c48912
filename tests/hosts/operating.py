"""What an operator does on the emulated host."""

import contextlib
import subprocess
import time
from pathlib import Path

from doors.server.calls import printed
from support.cli import ROOT
from support.guide import examples_under
from support.jail import CACHE
from support.leaks import eventually
from support.serve import Server

# By the emulated clock, which counts instructions.
PATIENCE = 60


def attempt(script):
    """Runs it in the checkout. The result's `stdout` has both streams."""
    command = ["bash", "-e", "-o", "pipefail", "-c", script]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    env = {"PATH": "/usr/sbin:/usr/bin", "HOME": "/root"}
    return subprocess.run(command, cwd=ROOT, env=env, text=True, **streams)


def shell(script):
    done = attempt(script)
    assert done.returncode == 0, done.stdout
    return done.stdout.strip()


def follow(heading):
    return "\n".join(shell(example) for example in examples_under(heading))


def lend_kernels(cache, owner):
    """Gives a cache folder the IPython that a first session would download."""
    shell(f"install -d -m 700 -o {owner} -g {owner} {cache} {cache}/kernels")
    for kernel in filter(Path.is_dir, (CACHE / "kernels").iterdir()):
        place = f"{cache}/kernels/{kernel.name}"
        shell(f"mkdir -p {place}; mountpoint -q {place} || mount --bind '{kernel}' {place}")


def server_with(key):
    """The one on the port that the guide uses, once it answers."""
    server = Server(None, "", "http://127.0.0.1:3000", key, None)

    def is_up():
        with contextlib.suppress(OSError):
            return server.request("GET", "/health", headers={}).status == 200
        time.sleep(0.5)

    eventually(is_up, PATIENCE)
    return server


def key_in(path):
    return shell(f". {path}; echo $CLOCHE_API_KEY")


def check_a_restart_keeps_a_sandbox(server, restart):
    box = server.create(timeout=3600, autoPause=True)
    assert printed(server, box, "kept = 6 * 7; open('file', 'w').write('mine'); print(1)") == "1"
    shell(restart)
    server = server_with(server.key)
    resumed = server.request("POST", f"/sandboxes/{box['sandboxID']}/connect", {"timeout": 3600})
    assert resumed.status == 201, resumed.body
    assert printed(server, box, "print(kept, open('file').read())") == "42 mine"
    assert server.request("DELETE", f"/sandboxes/{box['sandboxID']}").status == 204
