"""An ordinary script, of the kind that models write. `make run` runs it inside the sandbox."""

import csv
import io
import sqlite3
import statistics
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

ORDERS = """\
day,region,item,quantity,price
2025-01-06,north,tea,12,3.20
2025-01-19,south,coffee,7,4.75
2025-02-02,north,coffee,15,4.75
2025-02-11,west,cocoa,9,2.90
2025-02-23,south,tea,21,3.20
2025-03-04,west,coffee,18,4.60
2025-03-15,north,cocoa,6,2.90
2025-03-28,south,coffee,11,4.60
"""


def load(database: sqlite3.Connection) -> None:
    database.execute("CREATE TABLE orders (month TEXT, region TEXT, cents INTEGER)")
    for row in csv.DictReader(io.StringIO(ORDERS)):
        month = date.fromisoformat(row["day"]).strftime("%Y-%m")
        cents = int(Decimal(row["price"]) * 100) * int(row["quantity"])
        database.execute("INSERT INTO orders VALUES (?, ?, ?)", (month, row["region"], cents))


def chart(title: str, totals: list[tuple[str, int]]) -> str:
    most = max(cents for _, cents in totals)
    bars = [
        f"  {key:<8} {cents / 100:>7.2f}  {'#' * (30 * cents // most)}" for key, cents in totals
    ]
    return "\n".join([title, *bars])


def main() -> None:
    database = sqlite3.connect(":memory:")
    load(database)
    months = database.execute("SELECT month, sum(cents) FROM orders GROUP BY 1").fetchall()
    regions = database.execute("SELECT region, sum(cents) FROM orders GROUP BY 1").fetchall()
    orders = [cents / 100 for (cents,) in database.execute("SELECT cents FROM orders")]

    print(chart("Sales by month", months), chart("Sales by region", regions), sep="\n\n")
    print(f"\nTotal {sum(orders):.2f}; the median order is {statistics.median(orders):.2f}.")
    print(f"Made by Python {sys.version.split()[0]} on {sys.platform}, in {Path.cwd()}.")


if __name__ == "__main__":
    main()
