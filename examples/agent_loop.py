"""A whole agent: the model writes code, the sandbox runs it, and the model sees what happened.

The model here is a script, so that this runs offline. For a real one, pass `solve` a function
that sends the messages to its chat API and returns the text of the reply.
"""

import re
from collections.abc import Callable
from typing import TypedDict

import cloche


class Message(TypedDict):
    role: str
    content: str


class Order(TypedDict):
    customer: str
    cents: int


INSTRUCTIONS = "To run code, reply with one ```python block. When you know the answer, just say it."


def orders(month: str) -> list[Order]:
    """All orders of a month, such as "2025-03"."""
    customers = ["Ada", "Bo", "Cy"]
    return [{"customer": customers[i % 3], "cents": i * len(month) % 900} for i in range(5000)]


def observe(result: cloche.Result) -> str:
    """What the model is told about its code."""
    parts = [result.stdout, result.stderr, result.text]
    if error := result.error:
        parts += [error.traceback or error.message, error.hint]
    if result.status != "ok":
        parts.append(f"[{result.status}; variables: {result.state}]")
    return "\n".join(part.rstrip() for part in parts if part) or "[no output]"


def solve(task: str, model: Callable[[list[Message]], str], max_turns: int = 8) -> str:
    with cloche.Session(tools=[orders], timeout="1s", memory="128M", max_output="4K") as session:
        messages: list[Message] = [
            {"role": "system", "content": f"{INSTRUCTIONS}\n\n{session.describe()}"},
            {"role": "user", "content": task},
        ]
        for _ in range(max_turns):
            reply = model(messages)
            code = re.search(r"```python\n(.*?)```", reply, re.DOTALL)
            if code is None:
                return reply
            seen = observe(session.run(code[1]))
            print(f"--- the model runs\n{code[1]}--- and sees\n{seen}")
            messages.append({"role": "assistant", "content": reply})
            messages.append({"role": "user", "content": seen})
    return f"No answer within {max_turns} turns."


def scripted_model(messages: list[Message]) -> str:
    """Makes two mistakes that real models make, and recovers from what it is shown."""
    seen = messages[-1]["content"]
    if len(messages) == 2:
        code = "rows = orders('2025-03')\nsum(row['amount'] for row in rows)"
    elif "KeyError" in seen:
        code = "i = total = 0\nwhile i < len(rows):\n    total += rows[i]['cents']"
    elif "timeout" in seen:
        code = "sum(row['cents'] for row in rows) / 100"
    else:
        return f"March's orders come to {seen} euros."
    return f"```python\n{code}\n```"


if __name__ == "__main__":
    print(solve("What do the orders of March 2025 come to?", scripted_model))
