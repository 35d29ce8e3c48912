"""What the modules that are shared with the wasm guest expect of their interpreter."""

from collections.abc import Coroutine
from typing import Any

from _cloche import calls, channel

# The name of the async tool behind each call that has not been awaited.
unawaited: dict[Coroutine[Any, Any, Any], str] = {}
# While it is set, a display is of the cell's own value.
showing_value = False


def call_tool(name: str, /, *args: Any, **kwargs: Any) -> Any:
    return calls.call_and_wait("tool", {"name": name, "args": list(args), "kwargs": kwargs})


def display(bundle: dict[str, Any], /) -> None:
    channel.send_value(channel.DISPLAY, int(showing_value), bundle)
