"""A fresh JavaScript sandbox, with all its environment, against a bare quickjs-emscripten one."""

import json
import subprocess
import sys
from collections.abc import Iterator

import cloche

from .figures import Figure, relative
from .host import ROOT
from .workloads import time_code

PEERS = ROOT / "bench" / "peers"
NODE_TOOLS = ROOT / "tools" / "node"


def time_peer() -> float:
    subprocess.run([sys.executable, ROOT / "tools/npm_install.py", PEERS, NODE_TOOLS], check=True)
    subprocess.run([NODE_TOOLS / "node_modules/.bin/tsc", "--project", PEERS], check=True)
    return float(subprocess.check_output(["node", PEERS / "built" / "quickjs.js"]))


def measure() -> Iterator[Figure]:
    version = json.loads((PEERS / "package.json").read_text())["dependencies"]["quickjs-emscripten"]
    theirs = time_peer()
    ours = time_code(lambda code: cloche.run(code, language="js").value, "1+1", 2, batch=200)
    yield relative("fresh sandbox, `1+1`", ours, f"quickjs-emscripten {version}", theirs)
