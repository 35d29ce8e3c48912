"""The programs and processes of this machine."""

import contextlib
import hashlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import cloche

from .workloads import Sandbox, step

ROOT = Path(__file__).resolve().parent.parent
CLOCHE = ROOT / "build" / "bin" / "cloche"
# The interpreter itself: a version manager's wrapper or a virtual environment would slow it.
_SYSTEM_PYTHON = Path("/usr/bin/python3")
PYTHON = _SYSTEM_PYTHON if _SYSTEM_PYTHON.exists() else Path(sys.executable).resolve()


def printing_one(*command: str | Path) -> Callable[[], None]:
    """Runs `command -c 'print(1)'` as a whole process."""

    def run() -> None:
        done = subprocess.run(
            [*command, "-c", "print(1)"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
        )
        if done.stdout != b"1\n":
            raise RuntimeError(f"{command[0]} printed {done.stdout!r}")

    return run


def peer_python(name: str) -> Path:
    """The Python of an environment that holds bench/peers/NAME.txt, made on first use."""
    requirements = ROOT / "bench" / "peers" / f"{name}.txt"
    ask = [sys.executable, "-c", "import provide; print(provide.cache_root())"]
    cache = Path(subprocess.check_output(ask, cwd=ROOT / "tools", text=True).rstrip("\n"))
    key = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:16]
    folder = cache / f"bench-{name}-{key}"
    python = folder / "bin" / "python"
    if not (stamp := folder / ".installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
        pip = [sys.executable, "-m", "pip", "--python", str(python), "install", "--quiet"]
        subprocess.run(
            [*pip, "--require-hashes", "-r", requirements], check=True, stdout=sys.stderr
        )
        stamp.touch()
    return python


def children() -> list[int]:
    lists = Path("/proc/self/task").glob("*/children")
    return [int(pid) for each in lists for pid in each.read_text().split()]


def memory_of(pid: int, field: str) -> int:
    """A line of the process's smaps_rollup, in bytes."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines():
            if line.startswith(f"{field}:"):
                return int(line.split()[1]) * 1024
    return 0


@contextlib.contextmanager
def cloche_sandbox() -> Iterator[Sandbox]:
    with cloche.Session(tools=[step]) as session:
        yield Sandbox(lambda code: cloche.run(code).value, lambda code: session.run(code).value)
