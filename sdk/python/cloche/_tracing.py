"""The caller's span, for a program that uses OpenTelemetry."""

import sys


def trace_context() -> dict[str, str]:
    """The parameters that join a request to the current span. Empty if there is none."""
    # A program that has not imported it has no span, so nothing need be imported here.
    current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if current_span is None or not (span := current_span().get_span_context()).is_valid:
        return {}
    return {
        "traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}",
        "tracestate": span.trace_state.to_header() if span.trace_state else "",
    }
