"""Measures a topic in a process of its own, so that a hang or a crash spoils no other."""

import importlib
import multiprocessing
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection

import cloche

from .figures import Comparison, Figure
from .host import kill_family

#: Each is a module here, whose `measure()` yields its figures.
TOPICS = [
    "comparison",
    "scaling",
    "idle",
    "start",
    "limits",
    "values",
    "tables",
    "calls",
    "type_check",
    "snapshots",
    "store",
    "data",
    "science",
    "jail",
    "computer",
    "vm",
    "serve",
    "tenants",
]
#: Enough to install a topic's peers or build its image, too.
PATIENCE = 20 * 60


def send_findings(topic: str, parent: Connection) -> None:
    try:
        for finding in importlib.import_module(f"bench.{topic}").measure():
            parent.send(finding)
        parent.send(None)
    except Exception:
        traceback.print_exc()
    finally:
        cloche.release_idle_workers()


def findings(topic: str) -> Iterator[Figure | Comparison]:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe(duplex=False)
    child = spawn.Process(target=send_findings, args=(topic, theirs))
    child.start()
    theirs.close()
    deadline = time.monotonic() + PATIENCE
    try:
        while ours.poll(max(0, deadline - time.monotonic())):
            if (finding := ours.recv()) is None:
                return
            yield finding
        yield Figure("the rest of this topic", "took too long", failed=True)
    except EOFError:
        yield Figure("the rest of this topic", "not measured", failed=True)
    finally:
        child.join(10)
        if child.pid and child.is_alive():
            kill_family(child.pid)
            child.join()
