import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Session, tool } from "cloche";

import { url } from "./support.js";

function place(t) {
  if (url) return { url };
  const stateDir = mkdtempSync(join(tmpdir(), "kept-"));
  t.after(() => rmSync(stateDir, { recursive: true }));
  return { stateDir };
}

test("a detached session is found by its id", async (t) => {
  const where = place(t);
  const session = await Session.open(where);
  await session.run("x = 41");
  assert.equal(await session.detach(), session.id);
  await assert.rejects(session.run("x"), /closed/);
  const again = await Session.connect(session.id, { ...where, tools: [tool({ name: "one", handler: () => 1 })] });
  assert.equal((await again.run("x + one()")).value, 42);
  await again.close({ remove: true });
  await assert.rejects(Session.connect(session.id, where), { code: "ENOENT" });
});

test("a session that is given a name stays when it is closed", async (t) => {
  const [where, name] = [place(t), `a name/${randomUUID()}`];
  const session = await Session.open(where);
  await session.keep(name);
  await session.run("x = 1");
  await session.close();
  const again = await Session.open({ ...where, name });
  const twin = await again.fork();
  await again.close({ remove: true });
  assert.equal((await twin.run("x")).value, 1);
  await twin.close();
});
