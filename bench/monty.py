"""Cloche beside pydantic-monty, which runs in an environment of its own."""

import json
import subprocess
from collections.abc import Iterator
from statistics import geometric_mean

from .figures import Figure, relative
from .host import ROOT, cloche_sandbox, peer_python
from .workloads import COMPUTE


def measure() -> Iterator[Figure]:
    report = json.loads(
        subprocess.check_output([peer_python("monty"), "-m", "bench.peers.monty"], cwd=ROOT)
    )
    peer, theirs = f"Monty {report['version']}", report["times"]
    with cloche_sandbox() as sandbox:
        ours = sandbox.time_all()
    for times in ours, theirs:
        times["compute, geometric mean of five"] = geometric_mean(times.pop(key) for key in COMPUTE)
    for name, seconds in ours.items():
        yield relative(name, seconds, peer, theirs[name])
