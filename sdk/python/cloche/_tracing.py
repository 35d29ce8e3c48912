"""The caller's span, for a program that uses OpenTelemetry."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
_carried: ContextVar[dict[str, str] | None] = ContextVar("carried", default=None)


def trace_context() -> dict[str, str]:
    """The parameters that join a request to the current span. Empty if there is none."""
    # A program that has not imported it has no span, so nothing need be imported here.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current_span is None or not (span := current_span().get_span_context()).is_valid:
        return _carried.get() or {}
    return {
        "traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}",
        "tracestate": span.trace_state.to_header() if span.trace_state else "",
    }


def within_callers_span(job: Callable[[], T]) -> Callable[[], T]:
    """`job`, whose requests belong to the current span on whichever thread it runs."""
    if not (parameters := trace_context()):
        return job

    def carry() -> T:
        token = _carried.set(parameters)
        try:
            return job()
        finally:
            _carried.reset(token)

    return carry
