"""What needs OpenTelemetry's and Prometheus's own packages. Each mode prints JSON."""

import asyncio
import base64
import json
import sys


def decode():
    """The spans of the export requests on standard input, which is a list in base64."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def plain(attributes):
        return {
            each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes
        }

    spans = []
    for body in json.load(sys.stdin):
        request = ExportTraceServiceRequest.FromString(base64.b64decode(body))
        size = request.ByteSize()
        request.DiscardUnknownFields()
        assert request.ByteSize() == size
        [resource] = request.resource_spans
        [scope] = resource.scope_spans
        spans += [
            {
                "name": span.name,
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "state": span.trace_state,
                "kind": span.SpanKind.Name(span.kind),
                "status": span.status.StatusCode.Name(span.status.code),
                "began": span.start_time_unix_nano,
                "ended": span.end_time_unix_nano,
                "attributes": plain(span.attributes),
                "resource": plain(resource.resource.attributes),
            }
            for span in scope.spans
        ]
    return spans


def metrics():
    from prometheus_client.parser import text_string_to_metric_families

    families = list(text_string_to_metric_families(sys.stdin.read()))
    assert "unknown" not in {family.type for family in families}
    return [sample[:3] for family in families for sample in family.samples]


def call(url, key):
    """Runs a cell within a span, with each kind of session, and gives the spans' ids."""
    import cloche
    from opentelemetry.sdk.trace import TracerProvider

    tracer, ids = TracerProvider().get_tracer("test"), []
    options = {"url": url, "api_key": key}

    def note(span):
        context = span.get_span_context()
        ids.append([f"{context.trace_id:032x}", f"{context.span_id:016x}"])

    async def later():
        async with cloche.AsyncSession(**options) as session:
            with tracer.start_as_current_span("async") as span:
                await session.run("2")
                note(span)

    with cloche.Session(**options) as session, tracer.start_as_current_span("sync") as span:
        session.run("1")
        note(span)
    asyncio.run(later())
    return ids


print(json.dumps({"decode": decode, "metrics": metrics, "call": call}[sys.argv[1]](*sys.argv[2:])))
