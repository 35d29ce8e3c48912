import { execFile } from "node:child_process";
import { promisify } from "node:util";

import { Session } from "cloche";

/** A session that is closed when the test ends. */
export async function open(context, options) {
  const session = await Session.open(options);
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
