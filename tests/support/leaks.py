"""What a test could leave behind: processes, descriptors, mounts and cgroups."""

import contextlib
import ctypes
import os
import time
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """Makes whatever outlives one of our children a child of ours, so that it can be seen."""
    assert ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def children(pid="self"):
    """The ids of a process's children."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
            if parent == (os.getpid() if pid == "self" else pid):
                found.append(int(stat.parent.name))
    return found


def live_children():
    """The command of each of our children that has not ended. Those that have are reaped."""
    found = {}
    for pid in children():
        with contextlib.suppress(OSError):
            if os.waitpid(pid, os.WNOHANG) == (0, 0):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    return found


def descriptors():
    found = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            found.add(f"descriptor {link.name}: {link.readlink()}")
    return found


def mounts():
    return {f"mount {line}" for line in Path("/proc/self/mounts").read_text().splitlines()}


def cgroups():
    """Cloche's cgroups are named cloche-PID-..., after their maker. These have none alive."""
    found = set()
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for group in Path("/sys/fs/cgroup", controllers, path.lstrip("/")).glob("cloche-*"):
            maker = group.name.split("-")[1]
            if maker == str(os.getpid()) or not Path("/proc", maker).exists():
                found.add(f"cgroup {group}")
    return found


def held():
    processes = {f"process {pid}: {command}" for pid, command in live_children().items()}
    return processes | descriptors() | mounts() | cgroups()


def workers(pid="self"):
    """The wasm workers among a process's children."""
    found = []
    for child in children(pid):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{child}/cmdline").read_text().partition("\0")[0].endswith("-worker"):
                found.append(child)
    return found


def eventually(condition, seconds=20):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value
