"""Pause at a tool that needs a person's yes, keep the session as bytes, and go on later."""

import cloche


def invoices() -> dict[str, int]:
    """What each supplier is owed, in euros."""
    print("host: reading the invoices")
    return {"Alder & Sons": 120, "Birch Ltd": 9000}


def pay(supplier: str, euros: int) -> str:
    """Send money."""
    print(f"host: paying {euros} to {supplier}")
    return "paid"


TOOLS = [cloche.Tool(invoices), cloche.Tool(pay, approval=True)]
CODE = """
outcomes = {}
for supplier, euros in invoices().items():
    try:
        outcomes[supplier] = pay(supplier, euros)
    except ToolError:
        outcomes[supplier] = "refused"
outcomes
"""


def main() -> None:
    with cloche.Session(tools=TOOLS) as session:
        result = session.run(CODE)
        frozen = session.snapshot()

    while result.pending:
        # Days may pass here, and another process may go on: all it needs is the bytes.
        approve = result.pending.arguments["euros"] < 1000
        print(f"{result.pending.tool}({result.pending.arguments})?", "yes" if approve else "no")
        with cloche.Session.restore(frozen, tools=TOOLS) as session:
            result = session.resume(approve=approve)
            frozen = session.snapshot()
    print(result.value)


if __name__ == "__main__":
    main()
