"""What the adapters have in common."""

import base64
import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from .._errors import Error
from .._options import Options
from .._result import Result

T = TypeVar("T")

#: What `Session.describe()` is introduced with, in the description of a code mode tool.
RUNS_CODE = "Runs code in a sandbox, and returns its output and its last expression.\n\n"
CODE_SCHEMA = {
    "type": "object",
    "properties": {"code": {"type": "string", "description": "The code to run."}},
    "required": ["code"],
    "additionalProperties": False,
}


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Put it around the imports of a framework."""
    try:
        yield
    except ImportError as missing:
        advice = f"cloche.integrations.{extra} needs the extra cloche[{extra}]: {missing}"
        raise ImportError(advice, name=missing.name) from missing


def checked(options: Options) -> Options:
    """Most adapters open their session late, but a mistyped keyword should fail at once."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise Error(f"there is no option {min(unknown)!r}")
    return options


def for_commands(options: Options) -> Options:
    """With the defaults for builds and test suites. A server keeps its own limits."""
    roomy: Options = {} if options.get("url") else {"timeout": "1h", "max_output": "10M"}
    return {"tier": "jail", **roomy, **checked(options)}


def for_cells(options: Options) -> Options:
    """A server's own default is the jail, which has no data libraries and cannot save a pause."""
    return {"tier": "wasm", **checked(options)}


def for_code(options: Options) -> Options:
    """With the defaults for code whose tools may be slow, as when they ask another model."""
    is_set = options.get("url") or "timeout" in options
    roomy: Options = {} if is_set else {"timeout": "10m", "cpu_time": "30s"}
    return for_cells({**roomy, **options})


def joined(*parts: str | None) -> str:
    return "\n".join(part.rstrip("\n") for part in parts if part)


def shortened(text: str | None, most: int = 20_000) -> str | None:
    """`max_output` protects the host's memory, and this protects the model's context."""
    if text is None or len(text) <= most:
        return text
    gap = f"[... {len(text) - most} characters left out ...]"
    return f"{text[: most // 2]}\n{gap}\n{text[-most // 2 :]}"


def failure(result: Result) -> str:
    """What a model is told about a call that has not gone well."""
    error, state = result.error, result.state.replace("_", " ")
    return joined(
        *([error.traceback or f"{error.name}: {error.message}", error.hint] if error else []),
        "" if result.status == "error" else f"[{result.status}]",
        "" if state == "kept" else f"[The variables were {state}.]",
    )


def report(result: Result) -> str:
    """All that a model is told about a cell."""
    ending = result.text if result.status == "ok" else failure(result)
    return (
        joined(shortened(joined(result.stdout, result.stderr)), shortened(ending)) or "[no output]"
    )


def images(result: Result) -> Iterator[tuple[str, bytes]]:
    """The media type and the bytes of each picture that a cell has shown."""
    for bundle in result.displays:
        kind = next((kind for kind in ("image/png", "image/jpeg") if kind in bundle), None)
        with contextlib.suppress(TypeError, ValueError):  # The guest can put anything there.
            if kind:
                yield kind, base64.b64decode(bundle[kind])


class Conversations(Generic[T]):
    """A sandbox for each of the `most` conversations that were used last.

    One that is dropped is not closed, as a call may still run in it. It ends when it is collected.
    """

    def __init__(self, make: Callable[[], T], most: int) -> None:
        if most < 1:
            raise Error(f"max_sessions: expected at least 1, not {most}")
        self._make, self._most = make, most
        self._kept: OrderedDict[object, T] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, key: object) -> T:
        with self._lock:
            if key not in self._kept:
                self._kept[key] = self._make()
            self._kept.move_to_end(key)
            if len(self._kept) > self._most:
                self._kept.popitem(last=False)
            return self._kept[key]

    def take_all(self) -> list[T]:
        with self._lock:
            taken = list(self._kept.values())
            self._kept.clear()
            return taken
