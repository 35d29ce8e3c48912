// isolated-vm, by its synchronous calls. A sandbox is an isolate: contexts share their limits.
import ivm from "isolated-vm";

import { CONSOLE, expectStop, serve, type Session, step, STOP_AFTER_MS } from "./driver.js";

class IsolateSession implements Session {
  readonly isolate = new ivm.Isolate({ memoryLimit: 512 });
  readonly context = this.isolate.createContextSync();

  cell(code: string): unknown {
    return this.context.evalSync(code);
  }

  echo(text: string): unknown {
    this.context.global.setSync("text", text);
    return this.cell("text");
  }

  async prepareSpin(): Promise<() => void> {
    const loop = (): unknown => this.context.evalSync("for (;;) {}", { timeout: STOP_AFTER_MS });
    return () => expectStop(loop, /timed out/);
  }

  close(): void {
    this.isolate.dispose();
  }
}

function runFresh(...cells: string[]): unknown {
  const session = new IsolateSession();
  try {
    return cells.map((code) => session.cell(code)).at(-1);
  } finally {
    session.close();
  }
}

await serve({
  package: "isolated-vm",
  open() {
    const session = new IsolateSession();
    session.context.global.setSync("step", new ivm.Callback(step));
    return session;
  },
  fresh: runFresh,
  output: (program) => String(runFresh(CONSOLE, program, "printed")),
});
