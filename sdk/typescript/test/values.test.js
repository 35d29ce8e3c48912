import assert from "node:assert/strict";
import { test } from "node:test";

import { Opaque, Tagged } from "cloche";

import { open, run } from "./support.js";

const VALUES = [
  3n ** 40n,
  -(2n ** 60n),
  [0.1, -0, NaN, -Infinity, 2 ** 60, 1e300, null, true],
  new Set(["k"]),
  new Map([[1, 2]]),
  Uint8Array.of(0, 200),
  new Date("2024-02-29T12:00:00.123Z"),
  "\0😀\ud800힣",
  { $bytes: "only looks like bytes" },
  { "\udc00": 1 },
  JSON.parse('{"__proto__": {"polluted": true}}'),
];

for (const language of ["python", "javascript"]) {
  test(`values cross exactly, in ${language}`, async (t) => {
    const seen = [];
    const echo = { name: "echo", handler: (_, { extra }) => (seen.push(extra[0]), extra[0]) };
    const session = await open(t, { language, tools: [echo] });
    const result = await session.run("echo(values)", { inputs: { values: VALUES } });
    assert.deepEqual([result.error, result.value, seen], [null, VALUES, [VALUES]]);
  });
}

test("JavaScript's own types come back from a JavaScript guest", async () => {
  const values = [undefined, 5n, new Map([["k", 1]])];
  assert.deepEqual((await run("values", { language: "js", inputs: { values } })).value, values);
});

test("Python's own types go in as Tagged, and what cannot come out is Opaque", async () => {
  const inputs = { price: new Tagged("decimal", "1.10") };
  const { value } = await run("price * 3, int", { inputs });
  assert.deepEqual(value, ["3.30", new Opaque("type", "<class 'int'>")]);
});

test("what cannot go in is a TypeError", async () => {
  const cycle = [];
  cycle.push(cycle);
  for (const value of [cycle, () => 1, Symbol("s"), Promise.resolve()]) {
    await assert.rejects(run("1", { inputs: { value } }), TypeError);
  }
});
