"""Prints how long a new ipykernel takes to give its first result. The code is the argument."""

import statistics
import sys
import tempfile
import time

from jupyter_client.manager import KernelManager


def first_result(code: str, folder: str) -> float:
    start = time.perf_counter()
    manager = KernelManager(transport="ipc", ip=f"{folder}/kernel")
    manager.start_kernel()
    client = manager.client()
    client.start_channels()
    try:
        reply = client.execute(code, reply=True, timeout=120)
        elapsed = time.perf_counter() - start
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    if reply["content"]["status"] != "ok":
        raise RuntimeError(reply["content"])
    return elapsed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as sockets:
        print(statistics.median(first_result(sys.argv[1], sockets) for _ in range(5)))
