"""Debian's servers, unpacked in the tests' cache, since installing one would also start it."""

import subprocess
import tempfile
from pathlib import Path

from support.jail import CACHE


def unpacked(package):
    """The root of the package's files."""
    folder = CACHE / "debian" / package
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            subprocess.run(["apt-get", "download", package], cwd=draft, check=True)
            (archive,) = Path(draft).glob("*.deb")
            subprocess.run(["dpkg-deb", "--extract", archive, "root"], cwd=draft, check=True)
            Path(draft, "root").rename(folder)
    return folder
