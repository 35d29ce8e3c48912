"""Give the guest functions of the host: sync, async and in parallel, with errors it can catch."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import cloche

PRICES = {"tea": 3.20, "coffee": 4.75}


@dataclass
class Stock:
    shop: str
    count: int


def price(item: str, currency: Literal["EUR", "CHF"] = "EUR") -> float:
    """The price of an item."""
    if item not in PRICES:
        raise cloche.ToolError(f"we do not sell {item}")
    return PRICES[item] * (1 if currency == "EUR" else 0.95)


async def stock(shop: str, item: str) -> Stock:
    """How many of an item a shop has."""
    await asyncio.sleep(0.05)
    return Stock(shop, count=len(shop) * len(item))


CODE = """
import asyncio
shops = await asyncio.gather(*(stock(shop, item) for shop in ["north", "south", "west"]))
try:
    price("cocoa")
except ToolError as error:
    print("caught:", error)
round(sum(shop["count"] for shop in shops) * price(item), 2)
"""


async def main() -> None:
    async with cloche.AsyncSession(tools=[price, stock]) as session:
        print(session.describe())
        result = await session.run(CODE, inputs={"item": "tea"})
        print(f"{result.stdout}the stock is worth {result.value}")


if __name__ == "__main__":
    asyncio.run(main())
