import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { open, url } from "./support.js";

test("a session that is named or on a server has a history, which says who answered", async (t) => {
  const stateDir = await mkdtemp(join(tmpdir(), "cloche-"));
  const tools = [{ name: "pay", approval: true, handler: () => "paid" }];
  const session = await open(t, url ? { tools } : { name: "billing", stateDir, tools, historySize: "1M" });
  t.after(() => rm(stateDir, { recursive: true }));
  await session.run("open('a.csv', 'w').write(pay(to_whom='Bob'))");
  await session.resume({ approve: true, by: "Ada" });
  const [cell, approval, rest, call] = await session.history();
  assert.deepEqual([cell.kind, cell.status, cell.pending.tool], ["cell", "paused", "pay"]);
  assert.deepEqual([approval.by, approval.call], [url ? "Ada (operator)" : "Ada", cell.pending.id]);
  assert.deepEqual([rest.exitCode, rest.files[0].mimeType], [0, "text/csv"]);
  assert.deepEqual([call.arguments, call.result], [{ to_whom: "Bob" }, "paid"]);
});
