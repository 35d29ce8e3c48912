// The caller's span, for a program that uses OpenTelemetry.

interface SpanContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
  traceState?: { serialize(): string };
}

interface Api {
  context?: { active(): { getValue(key: symbol): { spanContext(): SpanContext } | undefined } };
}

// All copies of @opentelemetry/api 1.x meet under these two symbols, so none need be imported.
const API = Symbol.for("opentelemetry.js.api.1");
const SPAN = Symbol.for("OpenTelemetry Context Key SPAN");

/** The parameters that join a request to the current span. Empty if there is none. */
export function traceContext(): { traceparent?: string; tracestate?: string } {
  const span = (globalThis as { [API]?: Api })[API]?.context?.active().getValue(SPAN)?.spanContext();
  if (!span) return {};
  return {
    traceparent: `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, "0")}`,
    tracestate: span.traceState?.serialize() ?? "",
  };
}
