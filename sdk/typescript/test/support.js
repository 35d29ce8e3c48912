import { execFile } from "node:child_process";
import { promisify } from "node:util";

import * as cloche from "cloche";

/** With TEST_URL, the tests' sessions are on that server, whose key is in CLOCHE_API_KEY. */
export const url = process.env.TEST_URL;

export const run = (code, options) => cloche.run(code, { url, ...options });
export const restore = (snapshot, options) => cloche.Session.restore(snapshot, { url, ...options });

/** A session that is closed when the test ends. */
export async function open(context, options) {
  const session = await cloche.Session.open({ url, ...options });
  context.after(() => session.close());
  return session;
}

/** Runs an ES module in a Node process of its own, and gives what it printed. */
export async function printedBy(code, env = {}) {
  const options = { env: { ...process.env, ...env }, cwd: new URL(".", import.meta.url) };
  const flags = ["--expose-gc", "--input-type=module", "--eval", code];
  return (await promisify(execFile)(process.execPath, flags, options)).stdout;
}

/** A promise, and the function that resolves it. */
export function latch() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  return [released, release];
}
