// Runs a cell within a span, on a server and then on this machine, and prints the spans' ids.
import { context, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";

import { run } from "../../../sdk/typescript/dist/index.js";

context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
const [url, apiKey] = process.argv.slice(2);
const ids = [];
for (const [digit, options] of [
  ["a", { url, apiKey }],
  ["b", {}],
]) {
  const span = { traceId: digit.repeat(32), spanId: digit.repeat(16), traceFlags: 1 };
  await context.with(trace.setSpanContext(context.active(), span), () => run("1", options));
  ids.push([span.traceId, span.spanId]);
}
console.log(JSON.stringify(ids));
