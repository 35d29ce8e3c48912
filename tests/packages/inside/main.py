"""main.py REQUIREMENT CHECK...: installs Cloche as a user would, and runs checks of checks.py.

It leaves each outcome in ~/out/outcomes.json: null, or what went wrong.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HOME = Path.home()
PYTHON = HOME / "venv/bin/python"


def attempt(name, *command):
    started = time.monotonic()
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    failure = f"status {done.returncode}\n{done.stdout[-6000:]}" if done.returncode else None
    print(f"{name}, in {time.monotonic() - started:.1f} s: {failure or 'passed'}", flush=True)
    return failure


def main(requirement, *checks):
    (HOME / "out").mkdir()
    os.environ["PATH"] = f"{PYTHON.parent}:{os.environ['PATH']}"
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", HOME / "venv"])
    pip = [sys.executable, "-m", "pip", "--python", PYTHON, "install", "--no-index", "--no-compile"]
    outcomes = {"install": attempt("install", *pip, "--find-links=/given/dist", requirement)}
    for name in checks:
        outcomes[name] = attempt(name, PYTHON, Path(__file__).with_name("checks.py"), name)
    (HOME / "out/outcomes.json").write_text(json.dumps(outcomes))


main(*sys.argv[1:])
