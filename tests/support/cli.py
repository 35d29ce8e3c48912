"""Runs the command line as a user would."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HABITS = ROOT / "tests" / "habits"
CLOCHE = Path(os.environ.get("CLOCHE_PROGRAM", ROOT / "build" / "bin" / "cloche"))


def cloche(*arguments, stdin=b"", timeout=120, **options):
    """The finished process, with its output as bytes."""
    return subprocess.run(
        [CLOCHE, *arguments], input=stdin, capture_output=True, timeout=timeout, **options
    )


def run_json(code, *flags, **options):
    """The result object of `cloche run --json FLAGS -c CODE`."""
    process = cloche("run", "--json", *flags, "-c", code, **options)
    assert process.stdout, process.stderr
    return json.loads(process.stdout)


def stdout_of(code, *flags, **options):
    """What a program that must succeed prints."""
    result = run_json(code, *flags, **options)
    assert result["status"] == "ok", result
    return result["stdout"]
