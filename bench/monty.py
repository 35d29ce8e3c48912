"""Cloche beside pydantic-monty, which runs in an environment of its own."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from .figures import Figure, relative
from .host import ROOT, cloche_sandbox
from .workloads import COMPUTE

REQUIREMENTS = ROOT / "bench" / "peers" / "monty.txt"


def install() -> Path:
    """Returns the Python of that environment."""
    ask = [sys.executable, "-c", "import provide; print(provide.cache_root())"]
    cache = Path(subprocess.check_output(ask, cwd=ROOT / "tools", text=True).rstrip("\n"))
    key = hashlib.sha256(REQUIREMENTS.read_bytes() + sys.version.encode()).hexdigest()[:16]
    folder = cache / f"bench-monty-{key}"
    python = folder / "bin" / "python"
    if not (stamp := folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
        subprocess.run(
            [*pip, "--require-hashes", "-r", REQUIREMENTS], check=True, stdout=sys.stderr
        )
        stamp.touch()
    return python


def measure() -> Iterator[Figure]:
    report = json.loads(subprocess.check_output([install(), "-m", "bench.peers.monty"], cwd=ROOT))
    peer, theirs = f"Monty {report['version']}", report["times"]
    with cloche_sandbox() as sandbox:
        ours = sandbox.time_all()
    for times in ours, theirs:
        times["compute, geometric mean of five"] = geometric_mean(times.pop(key) for key in COMPUTE)
    for name, seconds in ours.items():
        yield relative(name, seconds, peer, theirs[name])
