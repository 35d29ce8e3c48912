import assert from "node:assert/strict";
import { test } from "node:test";

import { printedBy } from "./support.js";

test("an open session does not keep Node alive", async () => {
  const code = `
    import { Session } from "cloche";
    globalThis.session = await Session.open();
    session.run("import time; time.sleep(0.2); 7").then((result) => console.log(result.value));`;
  assert.equal(await printedBy(code), "7\n");
});

test("a server that dies is a clear error, and the next session starts another", async () => {
  const code = `
    import { ChildProcess } from "node:child_process";
    import { run, Session } from "cloche";
    let server;
    const { ref } = ChildProcess.prototype;
    ChildProcess.prototype.ref = function () { ref.call((server = this)); };
    const session = await Session.open();
    const onOutput = () => server.kill("SIGKILL");
    const show = (error) => console.log(error.name, error.message);
    await session.run("print(1, flush=True)\\nwhile True: pass", { onOutput }).catch(show);
    await session.run("1").catch(show);
    await session.close();
    console.log((await run("2")).value);`;
  const report = "ClocheError the Cloche server was killed by SIGKILL, and its sessions are gone\n";
  assert.equal(await printedBy(code), `${report}${report}2\n`);
});

test("a missing program is a clear error", async () => {
  const code = `import { run } from "cloche"; await run("1").catch((e) => console.log(e.message));`;
  const printed = await printedBy(code, { CLOCHE_PROGRAM: "/no/such/cloche" });
  assert.match(printed, /cannot start Cloche.*\/no\/such\/cloche.*CLOCHE_PROGRAM/);
});
