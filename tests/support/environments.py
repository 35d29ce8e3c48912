"""Python environments for the programs that tests use as peers, kept in the build cache."""

import fcntl
import hashlib
import subprocess
import sys

from support.jail import provide


def python_with(requirements):
    """The Python of an environment that holds this lock file's packages, made on first use."""
    key = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:16]
    folder = provide.cache_root() / f"test-{requirements.parent.name}-{key}"
    folder.mkdir(parents=True, exist_ok=True)
    python, stamp = folder / "bin" / "python", folder / ".installed"
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists():
            subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
            pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet"]
            subprocess.run(
                [*pip, "--no-compile", "--require-hashes", "-r", requirements], check=True
            )
            stamp.touch()
    return python
