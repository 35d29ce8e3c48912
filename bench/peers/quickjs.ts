// quickjs-emscripten: its synchronous release build, which is loaded once.
import { getQuickJS, shouldInterruptAfterDeadline } from "quickjs-emscripten";

import { CONSOLE, expectStop, serve, type Session, step, STOP_AFTER_MS } from "./driver.js";

const quickjs = await getQuickJS();

class QuickJsSession implements Session {
  readonly context = quickjs.newContext();

  constructor() {
    const { context } = this;
    context
      .newFunction("step", (n) => context.newNumber(step(context.getNumber(n))))
      .consume((tool) => context.setProp(context.global, "step", tool));
  }

  cell(code: string): unknown {
    const { context } = this;
    return context.unwrapResult(context.evalCode(code)).consume((value) => context.dump(value));
  }

  echo(text: string): unknown {
    const { context } = this;
    context.newString(text).consume((value) => context.setProp(context.global, "text", value));
    return this.cell("text");
  }

  async prepareSpin(): Promise<() => void> {
    return () => {
      const { runtime } = this.context;
      const deadline = performance.now() + STOP_AFTER_MS;
      runtime.setInterruptHandler(() => performance.now() >= deadline);
      expectStop(() => this.cell("for (;;) {}"), /interrupted/);
      runtime.removeInterruptHandler();
    };
  }

  close(): void {
    this.context.dispose();
  }
}

await serve({
  package: "quickjs-emscripten",
  open: () => new QuickJsSession(),
  // This makes a runtime and a context, and disposes of them.
  fresh: (code) => quickjs.evalCode(code),
  output(program) {
    const session = new QuickJsSession();
    const { runtime } = session.context;
    try {
      runtime.setInterruptHandler(shouldInterruptAfterDeadline(Date.now() + 10_000));
      session.cell(CONSOLE);
      session.cell(program);
      runtime.executePendingJobs().dispose();
      return String(session.cell("printed"));
    } finally {
      session.close();
    }
  },
});
