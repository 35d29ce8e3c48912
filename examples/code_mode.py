"""Count the bytes that reach a model for one task, with and without code mode.

The task: "Which country's refunded orders cost us most this quarter? Save the totals by country."
The orders are made up here; the servers, the calls and the byte counts are real. The model's turns
are scripted, and the one without code mode is granted the right sums for nothing.

    python examples/code_mode.py npx -y @modelcontextprotocol/server-filesystem
"""

import asyncio
import csv
import json
import os
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

MONTHS = ["january", "february", "march"]
CODE = """
import collections, csv, json
totals = collections.Counter()
for line in (await files.list_directory(path=folder))["content"].splitlines():
    text = (await files.read_text_file(path=folder + "/" + line.split()[1]))["content"]
    for order in csv.DictReader(text.splitlines()):
        if order["status"] == "refunded":
            totals[order["country"]] += int(order["cents"])
await files.write_file(path=folder + "/totals.json", content=json.dumps(totals))
totals.most_common(1)[0][0]
"""


@dataclass
class Model:
    """Counts what a model would read and write. Of a result, it reads the text."""

    client: Client
    read: int = 0
    written: int = 0
    calls: int = 0

    async def read_tools(self) -> None:
        for tool in (await self.client.list_tools()).tools:
            self.read += len(json.dumps([tool.name, tool.description, tool.input_schema]))

    async def call(self, tool: str, **arguments: Any) -> str:
        result = await self.client.call_tool(tool, arguments)
        text = "".join(block.text for block in result.content if isinstance(block, TextContent))
        if result.is_error:
            raise RuntimeError(text)
        self.read += len(text.encode())
        self.written += len(json.dumps(arguments))
        self.calls += 1
        return text


def write_orders(folder: Path) -> None:
    chance = random.Random(1)
    for month in MONTHS:
        rows = ["order,country,cents,status"]
        for number in range(2000):
            country = chance.choice(["Austria", "Belgium", "Denmark", "Finland", "Portugal"])
            status = chance.choice(["paid"] * 9 + ["refunded"])
            rows.append(f"{month[:3]}-{number},{country},{chance.randrange(500, 30000)},{status}")
        (folder / f"{month}.csv").write_text("\n".join(rows))


async def directly(model: Model, folder: Path) -> str:
    totals: Counter[str] = Counter()
    for line in (await model.call("list_directory", path=str(folder))).splitlines():
        text = await model.call("read_text_file", path=str(folder / line.split()[1]))
        for order in csv.DictReader(text.splitlines()):
            if order["status"] == "refunded":
                totals[order["country"]] += int(order["cents"])
    await model.call("write_file", path=str(folder / "totals.json"), content=json.dumps(totals))
    return totals.most_common(1)[0][0]


async def in_code_mode(model: Model, folder: Path) -> str:
    await model.call("search_tools", query="list directory, read text, write")
    text = await model.call("run_code", code=f"folder = {str(folder)!r}{CODE}")
    return text.split("'")[1]


async def main(workspace: Path, server: list[str]) -> None:
    folder = workspace / "orders"
    folder.mkdir()
    write_orders(folder)
    files = [*server, str(folder)]
    config = workspace / "servers.json"
    config.write_text(
        json.dumps({"mcpServers": {"files": {"command": files[0], "args": files[1:]}}})
    )
    cloche = [os.environ.get("CLOCHE_PROGRAM", "cloche"), "mcp", "--config", str(config)]

    print(f"{'':12}{'calls':>6}{'bytes read':>12}{'bytes written':>15}  answer")
    for title, command, solve in [("direct", files, directly), ("code mode", cloche, in_code_mode)]:
        start = StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ))
        async with Client(start) as client:
            model = Model(client)
            await model.read_tools()
            answer = await solve(model, folder)
        cents = json.loads((folder / "totals.json").read_text())[answer]
        (folder / "totals.json").unlink()
        print(
            f"{title:12}{model.calls:6}{model.read:12}{model.written:15}  {answer}, {cents} cents"
        )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch).resolve(), sys.argv[1:]))
