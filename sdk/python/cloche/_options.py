"""The keywords of `Session` and `run`. The native module reads and checks them."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Literal, TypeAlias, TypedDict

from ._errors import Error
from ._tools import Tool

AnyPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = bytes | bytearray | memoryview
#: Seconds, or text such as "500ms".
Duration: TypeAlias = float | str | timedelta
#: Bytes, or text such as "256M".
Size: TypeAlias = int | str
#: "HOST:GUEST[:rw]", or those parts.
Mount: TypeAlias = str | tuple[AnyPath, AnyPath] | tuple[AnyPath, AnyPath, Literal["ro", "rw"]]
Stream: TypeAlias = Literal["stdout", "stderr"]
#: Functions and `Tool`s, or a dict from names to functions.
Tools: TypeAlias = Iterable[Tool | Callable[..., object]] | Mapping[str, Callable[..., object]]
OnOutput: TypeAlias = Callable[[Stream, str], object]


class Secret:
    """The guest sees a placeholder, which becomes `value` in requests to `hosts` alone."""

    __slots__ = ("hosts", "value")

    def __init__(self, value: str, hosts: str | Iterable[str]) -> None:
        self.value = value
        self.hosts = (hosts,) if isinstance(hosts, str) else tuple(hosts)

    def __repr__(self) -> str:
        return f"Secret(..., hosts={list(self.hosts)!r})"


class Limits(TypedDict, total=False):
    """The limits of one call."""

    timeout: Duration | None
    cpu_time: Duration | None
    fuel: int | None


def with_flags(limits: Mapping[str, object], **flags: bool) -> Mapping[str, object]:
    """Adds those of a call's flags that are set. An older server knows none of them."""
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise Error(f"{name}: expected True or False")
    return {**limits, **{name: True for name, flag in flags.items() if flag}}


def with_answerer(limits: Mapping[str, object], by: str | None) -> Mapping[str, object]:
    """Adds who gives an answer, if that is said."""
    if by is not None and not isinstance(by, str):
        raise Error(f"by: expected text, not {type(by).__name__}")
    return {**limits, "by": by} if by else limits


class Options(Limits, total=False):
    """What a session may use and do. None stands for the default."""

    #: A `cloche serve` to run on, in place of this machine, and its key.
    url: str | None
    api_key: str | None
    # The table of options begins; `make format` writes it.
    language: str | None
    tier: str | None
    image: str | None
    accel: str | None
    grace: Duration | None
    memory: Size | None
    disk: Size | None
    processes: int | None
    max_output: Size | None
    max_message: Size | None
    max_calls_in_flight: int | None
    max_http_body: Size | None
    tools: Iterable[Tool | Callable[..., object]] | Mapping[str, Callable[..., object]] | None
    mounts: Iterable[Mount] | None
    allow_hosts: Iterable[str] | None
    secrets: Mapping[str, Secret] | None
    env: Mapping[str, str] | None
    packages: Iterable[AnyPath] | None
    preload: Iterable[str] | None
    name: str | None
    state_dir: AnyPath | None
    sleep_after: Duration | None
    history_size: Size | None
    history_retention: Duration | None
    # The table of options ends.
