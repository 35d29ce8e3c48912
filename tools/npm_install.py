#!/usr/bin/env python3
"""Install the locked npm packages of each given folder, unless they are there already."""

import subprocess
import sys
from pathlib import Path

from provide import file_hash


def install(folder: Path) -> Path:
    """Returns the folder that holds the packages' programs."""
    locked = file_hash(folder / "package-lock.json")
    stamp = folder / "node_modules" / ".installed"
    if not stamp.exists() or stamp.read_text() != locked:
        command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run([*command, "--include=dev"], cwd=folder, check=True, stdout=sys.stderr)
        stamp.parent.mkdir(exist_ok=True)
        stamp.write_text(locked)
    return stamp.parent / ".bin"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        install(Path(name))
