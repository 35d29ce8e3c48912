"""The pure wheel, which is only a client."""

import subprocess
import sys
from pathlib import Path

from support.cli import ROOT


def install(folder: Path) -> Path:
    """Packs the wheel into `folder`, and returns the folder for PYTHONPATH that pip puts it in."""
    packer = [sys.executable, ROOT / "tools/pack_pure_wheel.py", folder]
    wheel = subprocess.check_output(packer, text=True).strip()
    flags = ["--quiet", "--no-index", "--no-deps", "--no-compile", "--target", folder / "site"]
    subprocess.check_call([sys.executable, "-m", "pip", "install", *flags, wheel])
    return folder / "site"
