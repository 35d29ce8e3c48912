// What the SDK does only with a server. The other suites run on one too.
import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { open, printedBy, run, url } from "./support.js";

test("a wrong key or URL is a clear error", async () => {
  await assert.rejects(run("1", { apiKey: "wrong" }), { name: "ClocheError", message: /401/ });
  await assert.rejects(run("1", { apiKey: "a\r\nb: c" }), /ASCII/);
  await assert.rejects(run("1", { url: "127.0.0.1" }), /url: expected/);
  await assert.rejects(run("1", { url: undefined, apiKey: "key" }), /give its `url`/);
  assert.equal((await run("1", { url: `${url.replace("http", "ws")}/rpc` })).value, 1);
});

test("the operator's policy holds", async () => {
  await assert.rejects(run("1", { mounts: [".:/data"] }), { code: "EPERM", message: /'\.'/ });
  await assert.rejects(run("1", { timeout: "1h" }), { code: "EPERM" });
});

test("messages of every length cross, and one that is too long costs no session", async (t) => {
  const { files } = await open(t);
  for (const size of [0, 100, 48_000, 50_000, 5_000_000]) {
    const data = Uint8Array.from({ length: size }, (_, index) => index);
    await files.write("data", data);
    assert.ok(Buffer.from(await files.read("data")).equals(data));
  }
  await assert.rejects(files.write("data", "x".repeat(2 ** 25)), /takes at most 33554432/);
  assert.equal((await files.list()).length, 1);
});

test("an open session does not keep Node alive", async () => {
  const code = `
    import { Session } from "cloche";
    globalThis.session = await Session.open({ url: process.env.TEST_URL });
    session.run("import time; time.sleep(0.2); 7").then((result) => console.log(result.value));`;
  assert.equal(await printedBy(code), "7\n");
});

/** The options for a way to the server, and a function that cuts its connections. */
async function relayTo(t) {
  const sockets = [];
  const cut = () => sockets.forEach((socket) => socket.destroy());
  const relay = createServer((near) => {
    const far = connect(new URL(url).port, "127.0.0.1");
    sockets.push(near.on("error", () => {}), far.on("error", () => {}));
    near.pipe(far).pipe(near);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  t.after(() => (cut(), relay.close()));
  return [{ url: `http://127.0.0.1:${relay.address().port}` }, cut];
}

test("a kept session outlasts its connections, and runs each cell once", async (t) => {
  const [relayed, cut] = await relayTo(t);
  const session = await open(t, { ...relayed, keep: true });
  await session.run("import time; n = 0");
  const result = await session.run("n += 1; print(n, flush=True); time.sleep(0.5); n", { onOutput: cut });
  assert.deepEqual([result.status, result.value], ["ok", 1]);
  cut();
  await sleep(100);
  const results = await Promise.all([session.run("n *= 3; n"), session.run("n += 1; n")]);
  assert.deepEqual(results.map(({ value }) => value), [3, 4]);
  await session.close();
});

test("a lost connection is a clear error, and the next session makes another", async (t) => {
  const [relayed, cut] = await relayTo(t);
  const session = await open(t, relayed);
  const running = session.run("print(1, flush=True)\nwhile True: pass", { onOutput: cut });
  await assert.rejects(running, /its sessions are gone/);
  await assert.rejects(session.run("1"), /its sessions are gone/);
  assert.equal((await run("2", relayed)).value, 2);
});
