"""`cloche serve` under many clients at once, some of which are slow or vanish.

`python -m bench.serve SECONDS` runs it for another length of time.
"""

import asyncio
import contextlib
import http.client
import itertools
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from .figures import MIB, Figure, duration, size
from .host import memory_of
from .server_process import KEY, serving

CLIENTS, SANDBOXES, SECONDS = 200, 100, 60
#: Of each kind of bad client.
NUISANCES = 20
CELLS_EACH = 10
PATIENCE = 60
Link = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def encode(method: str, path: str, body: object, box: dict[str, str] | None = None) -> bytes:
    headers = {"X-API-Key": KEY}
    if box:
        headers = {
            "E2b-Sandbox-Id": box["sandboxID"],
            "E2b-Sandbox-Port": "49999",
            "X-Access-Token": box["envdAccessToken"],
        }
    data = json.dumps(body)
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {path} HTTP/1.1\r\n{lines}Content-Length: {len(data)}\r\n\r\n{data}".encode()


async def ask(link: Link, request: bytes) -> tuple[int, list[Any]]:
    """The status, and each line of the body as JSON."""
    reader, writer = link
    writer.write(request)
    async with asyncio.timeout(PATIENCE):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().splitlines()[:-1]
        headers = dict(line.split(": ", 1) for line in lines)
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        while "transfer-encoding" in headers:
            count = int(await reader.readline(), 16)
            body += (await reader.readexactly(count + 2))[:-2]
            if count == 0:
                break
    return int(first.split()[1]), [json.loads(line) for line in body.splitlines()]


@dataclass
class Load:
    port: int
    end: float
    refusals: int = 0
    faults: list[str] = field(default_factory=list)
    cell_times: list[float] = field(default_factory=list)
    #: How long the clients' one event loop, which they keep busy, takes to come round.
    lags: list[float] = field(default_factory=list)
    memory: list[int] = field(default_factory=list)

    async def connect(self) -> Link:
        return await asyncio.open_connection("127.0.0.1", self.port)

    async def create(self, link: Link) -> dict[str, str] | None:
        status, [box] = await ask(link, encode("POST", "/v2/sandboxes", {"timeout": 3600}))
        if status == 429 and box["code"] == 429:
            self.refusals += 1
            return None
        if status != 201:
            raise RuntimeError(f"create: {status} {box}")
        return dict(box)

    async def use_a_sandbox(self, link: Link, number: int) -> None:
        if not (box := await self.create(link)):
            await asyncio.sleep(1)
            return
        for step in range(CELLS_EACH):
            code = f"x = {number if step == 0 else 'x + 1'}; x"
            began = time.monotonic()
            _, lines = await ask(link, encode("POST", "/execute", {"code": code}, box))
            if [line["text"] for line in lines if "text" in line] != [str(number + step)]:
                raise RuntimeError(f"{code}: {lines}")
            self.cell_times.append(time.monotonic() - began)
        status, _ = await ask(link, encode("DELETE", f"/sandboxes/{box['sandboxID']}", {}))
        if status != 204:
            raise RuntimeError(f"kill: {status}")

    async def client(self, numbers: Iterator[int]) -> None:
        link = await self.connect()
        with contextlib.closing(link[1]):
            try:
                while time.monotonic() < self.end:
                    await self.use_a_sandbox(link, next(numbers))
            except (RuntimeError, OSError, EOFError, ValueError) as fault:
                self.faults.append(repr(fault))

    async def nuisance(self, request: bytes, seconds: float) -> None:
        """Sends `request`, reads nothing, and after `seconds` vanishes; over and over."""
        while (left := self.end - time.monotonic()) > 0:
            _, writer = await self.connect()
            writer.write(request)
            await asyncio.sleep(min(seconds, left))
            writer.transport.abort()

    async def watch(self, pid: int) -> None:
        while (began := time.monotonic()) < self.end:
            await asyncio.sleep(0)
            self.lags.append(time.monotonic() - began)
            self.memory.append(memory_of(pid, "RssAnon", "status"))
            await asyncio.sleep(0.1)

    async def run(self, pid: int) -> None:
        link = await self.connect()
        with contextlib.closing(link[1]):
            flooded, abandoned = await self.create(link), await self.create(link)
        flood = encode("POST", "/execute", {"code": "while True: print('x' * 9999)"}, flooded)
        sleep = encode("POST", "/execute", {"code": "import time; time.sleep(999)"}, abandoned)
        nuisances = [(sleep[:20], 20), (sleep[:-5], 20), (flood, 20), (sleep, 1)] * NUISANCES
        numbers = itertools.count(step=1000)
        await asyncio.gather(
            self.watch(pid),
            *itertools.starmap(self.nuisance, nuisances),
            *(self.client(numbers) for _ in range(CLIENTS)),
        )


def probe_health(port: int, end: float) -> list[float]:
    """As a load balancer does: from a process of its own, and on a new connection each time.

    In the clients' event loop, each answer would wait for two turns of all of them.
    """
    times = []
    while (began := time.monotonic()) < end:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, PATIENCE)) as link:
            link.request("GET", "/health")
            if json.load(link.getresponse()) != {"status": "ok"}:
                raise RuntimeError("/health gave another answer")
        times.append(time.monotonic() - began)
        time.sleep(0.1)
    return times


def percentiles(times: list[float]) -> str:
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    return f"{duration(cuts[49])}, {duration(cuts[98])}"


def measure(seconds: float = SECONDS) -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as state,
        serving(state, "--max-sandboxes", str(SANDBOXES)) as (url, server),
        ProcessPoolExecutor(1) as prober,
    ):
        load = Load(int(url.rpartition(":")[2]), time.monotonic() + seconds)
        probing = prober.submit(probe_health, load.port, load.end)
        asyncio.run(load.run(server.pid))
        health_times = probing.result()
    for fault in load.faults[:5]:
        print(fault, file=sys.stderr)
    yield Figure(
        f"{CLIENTS} clients for {seconds:g} s: right cells, clean 429s, faults",
        f"{len(load.cell_times)}, {load.refusals}, {len(load.faults)}",
        "no faults",
        not load.faults,
    )
    quarter = len(load.memory) // 4
    early, late = max(load.memory[quarter : 2 * quarter]), max(load.memory[-quarter:])
    yield Figure(
        "the server's memory: peaks of the second and last quarters",
        f"{size(early)}, {size(late)}",
        "grows < 10% + 4 MiB",
        late < 1.1 * early + 4 * MIB,
    )
    yield Figure("a cell under that load: median, 99th percentile", percentiles(load.cell_times))
    yield Figure("a turn of the clients' own loop: median, 99th percentile", percentiles(load.lags))
    yield Figure(
        "/health under that load: median, 99th percentile",
        percentiles(health_times),
        "median < 5 ms",
        statistics.median(health_times) < 0.005,
    )


if __name__ == "__main__":
    for figure in measure(float(sys.argv[1]) if sys.argv[1:] else SECONDS):
        print(f"{figure.name}: {figure.shown}")
