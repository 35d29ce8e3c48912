"""A vm's restore beside its boot, and what a clone costs: emulated, and under KVM if that works."""

import contextlib
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import cloche

from .figures import MIB, Figure, duration, size
from .host import children, family, memory_of

CLONES = 5


def first_result(
    stack: contextlib.ExitStack, options: cloche.Options
) -> tuple[cloche.Session, float]:
    start = time.perf_counter()
    session = stack.enter_context(cloche.Session(**options))
    if (result := session.run("1+1")).value != 2:
        raise RuntimeError(result)
    return session, time.perf_counter() - start


@contextlib.contextmanager
def without_templates() -> Iterator[None]:
    """Uses a cache that has the user's image and kernel, and no template."""
    named = os.environ.get("CLOCHE_CACHE_DIR")
    usual = Path(
        named or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "cloche")
    )
    with tempfile.TemporaryDirectory(dir=usual) as folder:
        for part in "images", "vm":
            Path(folder, part).symlink_to(usual / part)
        os.environ["CLOCHE_CACHE_DIR"] = folder
        try:
            yield
        finally:
            os.environ["CLOCHE_CACHE_DIR"] = str(usual)


def measure_under(accel: Literal["kvm", "tcg"]) -> Iterator[Figure]:
    options: cloche.Options = {"tier": "vm", "accel": accel, "timeout": 300}
    try:
        # This builds the image and fetches the kernel, if need be.
        cloche.run("", language="bash", tier="vm", accel=accel)
    except cloche.Error as error:
        if "KVM does not work" not in str(error):
            raise
        yield Figure("under kvm", "KVM does not work on this host")
        return

    with without_templates(), contextlib.ExitStack() as stack:
        first, boot = first_result(stack, options)
        # The first session also saved the template and restored it, which is no part of a boot.
        start = time.perf_counter()
        with first.fork():
            boot -= time.perf_counter() - start
        first.close()
        others = set(children())
        restore = statistics.median(first_result(stack, options)[1] for _ in range(CLONES))
        processes = [pid for child in set(children()) - others for pid in family(child)]
        private = sum(memory_of(pid, "Anonymous") for pid in processes) / CLONES

    yield Figure(
        f"restore to a first result, under {accel}",
        f"{duration(restore)} ({boot / restore:.0f}x sooner)",
        f"≥ 15x sooner than a boot ({duration(boot)})",
        boot >= 15 * restore,
    )
    yield Figure(
        f"a clone's private memory, under {accel}", size(private), "≤ 48 MiB", private <= 48 * MIB
    )


def measure() -> Iterator[Figure]:
    yield from measure_under("tcg")
    yield from measure_under("kvm")
