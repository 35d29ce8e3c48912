"""What tools/pgo gains: each guest beside the one that the build makes without it, for tests."""

import contextlib
import dataclasses
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import pyperformance
from .contenders import Runner, start
from .figures import Figure, duration
from .host import ROOT
from .measures import WORKLOADS, computing, means, run_new_script, times_in_turns

BUILD = ROOT / "build"
RUNTIME = BUILD / "libexec" / "cloche"
GUESTS = {"Cloche": "python", "Cloche JavaScript": "javascript"}
SIDES = {"with": RUNTIME, "without": BUILD / "rebuilt"}


def runner_of(name: str, side: str, scratch: Path) -> Runner:
    """Ours, with a runtime that holds nothing but the worker and that guest."""
    folder = scratch / f"{GUESTS[name]}-{side}"
    folder.mkdir()
    for path in (RUNTIME / "cloche-worker", *SIDES[side].glob(f"{GUESTS[name]}.*")):
        (folder / path.name).symlink_to(path)
    usual = start(name)
    command = ["env", f"CLOCHE_RUNTIME_DIR={folder}", *usual.command]
    return Runner(dataclasses.replace(usual.contender, name=side), command)


def gain(name: str, times: dict[str, float]) -> Figure:
    ours, plain = times["with"], times["without"]
    return Figure(name, f"{duration(ours)} ({ours / plain:.2f}x the {duration(plain)} without it)")


def measure() -> Iterator[Figure]:
    targets = [f"guest-{guest}-rebuilt" for guest in GUESTS.values()]
    subprocess.run(
        ["cmake", "--build", BUILD, "--target", *targets], check=True, stdout=subprocess.DEVNULL
    )
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for name, language in zip(GUESTS, ("Python", "JavaScript"), strict=True):
            pair = [stack.enter_context(runner_of(name, side, scratch)) for side in SIDES]
            compute = [times_in_turns(pair, computing(each.name)) for each in WORKLOADS]
            yield gain(f"{language}, compute", means(compute))
            yield gain(f"{language}, a new 20-line script", times_in_turns(pair, run_new_script))
            if language == "Python":
                native = stack.enter_context(start(pyperformance.NATIVE))
                rows = [times for _, times in pyperformance.time_all([*pair, native])]
                yield gain("Python, pyperformance", means(rows))
