"""Time pydantic-monty with a warm pool, as its README shows, and print the times as JSON."""

import json
from importlib.metadata import version

from pydantic_monty import Monty  # type: ignore[import-not-found]

from ..workloads import Sandbox, step


def main() -> None:
    with Monty() as pool, pool.checkout(limits={"max_suspensions": 10**9}) as session:

        def fresh(code: str) -> object:
            with pool.checkout() as new:
                return new.feed_run(code)

        def cell(code: str) -> object:
            return session.feed_run(code, external_lookup=tools)

        tools = {"step": step}
        times = Sandbox(fresh, cell).time_all()
    print(json.dumps({"version": version("pydantic-monty"), "times": times}))


if __name__ == "__main__":
    main()
