import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { tool } from "cloche";
import { z } from "zod";

import { latch, open, run } from "./support.js";

test("a Zod schema describes a tool and checks its arguments", async (t) => {
  const scale = tool({
    name: "scale",
    schema: z.object({ number: z.number(), by: z.number().default(2), at: z.date().optional() }),
    resultSchema: z.number(),
    handler: ({ number, by }) => number * by,
  });
  const session = await open(t, { tools: [scale] });
  assert.match(await session.describe(), /def scale\(number: float/);
  assert.equal((await session.run("scale(4) + scale(number=1, by=10)")).value, 18);
  const { error } = await session.run("scale('four')");
  assert.equal(error.name, "ToolError");
  assert.match(error.message, /invalid arguments: number: .*expected number/);
});

test("async tools run at once", async () => {
  const [both, release] = latch();
  let arrived = 0;
  const handler = async () => (++arrived === 2 && release(), await both, arrived);
  const code = "import asyncio; await asyncio.gather(room.meet(), room.meet())";
  const result = await run(code, { tools: [{ name: "meet", group: "room", handler }] });
  assert.deepEqual(result.value, [2, 2]);
});

test("the guest catches what a tool throws, or cannot return", async () => {
  const tools = [
    { name: "broken", handler: () => assert.fail("no \ud800 luck") },
    { name: "odd", handler: () => () => 1 },
  ];
  const code = "await Promise.all([broken(), odd()].map(p => p.catch(e => e.message)))";
  const { value } = await run(code, { language: "js", tools });
  assert.deepEqual(value, ["no \ufffd luck", "a function cannot enter the sandbox"]);
});

test("a stuck tool is told when its call is stopped", async (t) => {
  const [called, release] = latch();
  const handler = (_, { signal }) => (release({ aborted: once(signal, "abort") }), new Promise(() => {}));
  const session = await open(t, { tools: [{ name: "stuck", handler }] });
  const running = session.run("stuck()");
  const { aborted } = await called;
  await session.interrupt();
  assert.equal((await running).status, "interrupted");
  await aborted;
});

test("a tool may use other sessions, but not the one that waits for it", async (t) => {
  const tools = [
    { name: "other", handler: () => run("6 * 7").then((result) => result.value) },
    { name: "same", handler: () => session.run("1") },
  ];
  const session = await open(t, { tools });
  assert.equal((await session.run("other()")).value, 42);
  assert.match((await session.run("same()")).error.message, /waits for it/);
});
