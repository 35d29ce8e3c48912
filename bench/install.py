"""Installs the peers on first use, from the lock files in bench/peers/, into the build's cache."""

import functools
import hashlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from .host import PYTHON, ROOT

PEERS = ROOT / "bench" / "peers"
TOOLS = ROOT / "tools"


class InstallError(Exception):
    """A peer cannot be had; the message says why."""


def _run(*command: str | Path, cwd: Path = ROOT) -> str:
    try:
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=600)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InstallError(str(error)) from None
    if done.returncode != 0:
        print(done.stdout, done.stderr, file=sys.stderr)
        raise InstallError((done.stdout + done.stderr).strip().rpartition("\n")[2])
    return done.stdout.rstrip("\n")


def _cached(name: str, key: str, make: Callable[[Path], object]) -> Path:
    cache = _run(sys.executable, "-c", "import provide; print(provide.cache_root())", cwd=TOOLS)
    folder = Path(cache) / f"bench-{name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if not (stamp := folder / ".installed").exists():
        print(f"Installing {name}, once", file=sys.stderr, flush=True)
        shutil.rmtree(folder, ignore_errors=True)
        make(folder)
        stamp.touch()
    return folder


@functools.cache
def native_python() -> Path:
    """conda-forge's optimised build of the guest's CPython; without micromamba, the system's."""
    if not shutil.which("micromamba"):
        return PYTHON
    pin = (PEERS / "cpython.txt").read_text().strip()
    create = ["micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge"]
    folder = _cached("cpython", pin, lambda folder: _run(*create, "--prefix", folder, pin))
    return folder / "bin" / "python"


def peer_python(name: str) -> Path:
    """The Python of an environment that holds bench/peers/NAME.txt."""
    requirements, base = PEERS / f"{name}.txt", native_python()

    def make(folder: Path) -> None:
        _run(base, "-m", "venv", "--without-pip", folder)
        pip: list[str | Path] = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
        _run(*pip, "install", "--only-binary=:all:", "--require-hashes", "-r", requirements)

    return _cached(name, f"{requirements.read_text()}{base}", make) / "bin" / "python"


def pinned_wheel(name: str, *options: str) -> Path:
    """The one wheel that bench/peers/NAME.txt pins."""
    requirements = PEERS / f"{name}.txt"

    def make(folder: Path) -> None:
        download = [sys.executable, "-m", "pip", "download", "--no-deps", *options]
        _run(*download, "-d", folder, "-r", requirements)

    (wheel,) = _cached(name, requirements.read_text(), make).glob("*.whl")
    return wheel


def pyodide_wheel(name: str) -> Path:
    """The same, as it is built for Pyodide."""
    return pinned_wheel(name, "--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14")


@functools.cache
def peer_node() -> Path:
    """Node 24, which isolated-vm needs, or else the system's; with the drivers compiled."""
    _run(sys.executable, TOOLS / "npm_install.py", PEERS, TOOLS / "node")
    _run(TOOLS / "node" / "node_modules" / ".bin" / "tsc", "--project", PEERS, "--noCheck")
    if not shutil.which("micromamba"):
        return Path("node")
    return Path(_run(sys.executable, TOOLS / "provide.py", "node")) / "prefix" / "bin" / "node"
