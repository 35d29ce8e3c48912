// `node:test`: tests, suites, hooks and mock functions, reported in the style of `spec`.
import assert from "node:assert";

import { type Callback } from "../errors";
import { inspect } from "./inspect";

type Body = (context: object, done: (error?: unknown) => void) => unknown;
type HookName = "before" | "after" | "beforeEach" | "afterEach";

interface Options {
  skip?: boolean | string;
  todo?: boolean | string;
}

const totals = { tests: 0, suites: 0, pass: 0, fail: 0, cancelled: 0, skipped: 0, todo: 0 };
const failures: string[] = [];
const restorers: (() => void)[] = [];

function mockFunction(original: Callback = () => undefined, replacement = original) {
  const calls: object[] = [];
  const once: Callback[] = [];
  let implementation = replacement;
  function mocked(this: unknown, ...args: unknown[]) {
    const call = {
      arguments: args,
      error: undefined as unknown,
      result: undefined as unknown,
      this: this,
    };
    calls.push(call);
    try {
      return (call.result = (once.shift() ?? implementation).apply(this, args));
    } catch (error) {
      call.error = error;
      throw error;
    }
  }
  const control = {
    calls,
    callCount: () => calls.length,
    resetCalls: () => void calls.splice(0),
    restore: () => void (implementation = original),
    mockImplementation: (next: Callback) => void (implementation = next),
    mockImplementationOnce: (next: Callback) => void once.push(next),
  };
  return Object.assign(mocked, { mock: control });
}

function restoreAll(): void {
  for (const restore of restorers.splice(0).reverse()) restore();
}

const mock = {
  fn: mockFunction,
  method(object: Record<string, Callback>, name: string, replacement?: Callback) {
    const original = object[name];
    restorers.push(() => (object[name] = original));
    return (object[name] = mockFunction(original, replacement));
  },
  restoreAll,
  reset: restoreAll,
};

function invoke(body: Body, context: object): unknown {
  if (body.length < 2) return body(context, () => undefined);
  return new Promise<void>((resolve, reject) => {
    body(context, (error) => {
      if (error) reject(error as Error);
      else resolve();
    });
  });
}

class Test {
  readonly hooks: Record<HookName, Body[]> = {
    before: [],
    after: [],
    beforeEach: [],
    afterEach: [],
  };
  readonly #indent: string;
  readonly #context: object;
  #queue: Promise<void>;
  #open: () => void = () => undefined;
  #started = false;
  #failed = false;

  constructor(
    readonly name: string,
    readonly options: Options,
    readonly parent?: Test,
  ) {
    this.#indent = parent?.parent ? `${parent.#indent}  ` : "";
    this.#queue = new Promise((resolve) => (this.#open = resolve));
    const hook = (kind: HookName) => (body: Body) => void this.hooks[kind].push(body);
    this.#context = {
      name,
      assert,
      mock,
      test: (...args: unknown[]) => this.add(false, args),
      diagnostic: (text: string) => {
        console.log(`${this.#indent}ℹ ${text}`);
      },
      skip: () => void (options.skip = true),
      todo: () => void (options.todo = true),
      before: hook("before"),
      after: hook("after"),
      beforeEach: hook("beforeEach"),
      afterEach: hook("afterEach"),
    };
  }

  /** Lets the children run, and resolves when they have. */
  async runChildren(): Promise<void> {
    this.#open();
    for (let seen; seen !== this.#queue; await seen) seen = this.#queue;
  }

  add(isSuite: boolean, args: unknown[], forced?: Options): Promise<void> {
    const body = args.find((each) => typeof each === "function") as Body | undefined;
    const options = { ...args.find((each) => typeof each === "object"), ...forced };
    const child = new Test(
      args.find((each) => typeof each === "string") ?? body?.name ?? "<anonymous>",
      options,
      this,
    );
    if (isSuite && body && !options.skip)
      collectIn(child, () => body(child.#context, () => undefined));
    return (this.#queue = this.#queue.then(async () => {
      if (!this.#started && this.parent) console.log(`${this.#indent}▶ ${this.name}`);
      this.#started = true;
      await child.#run(isSuite, body);
      this.#failed ||= child.#failed;
    }));
  }

  #inherited(kind: HookName): Body[] {
    return this.parent ? [...this.parent.#inherited(kind), ...this.parent.hooks[kind]] : [];
  }

  async runHooks(hooks: Body[]): Promise<void> {
    for (const hook of hooks) await invoke(hook, this.#context);
  }

  async #execute(isSuite: boolean, body: Body | undefined): Promise<void> {
    await this.runHooks([
      ...(this.parent?.hooks.before.splice(0) ?? []),
      ...(isSuite ? [] : this.#inherited("beforeEach")),
    ]);
    try {
      this.#open();
      if (body && !isSuite) await invoke(body, this.#context);
      await this.runChildren();
    } finally {
      await this.runHooks([
        ...this.hooks.after,
        ...(isSuite ? [] : this.#inherited("afterEach").reverse()),
      ]);
    }
  }

  async #run(isSuite: boolean, body: Body | undefined): Promise<void> {
    const start = performance.now();
    const mocked = restorers.length;
    try {
      if (!this.options.skip) await this.#execute(isSuite, body);
    } catch (error) {
      this.#failed = !this.options.todo;
      if (this.#failed) failures.push(`✖ ${this.name}\n${inspect(error).replace(/^/gm, "  ")}\n`);
    }
    for (const restore of restorers.splice(mocked).reverse()) restore();
    const { skip, todo } = this.options;
    const outcome = skip ? "skipped" : todo ? "todo" : this.#failed ? "fail" : "pass";
    totals[isSuite ? "suites" : "tests"]++;
    if (!isSuite) totals[outcome]++;
    const [mark, note] = {
      skipped: ["﹣", " # SKIP"],
      todo: ["✔", " # TODO"],
      fail: ["✖", ""],
      pass: ["✔", ""],
    }[outcome];
    console.log(
      `${this.#indent}${mark} ${this.name} (${(performance.now() - start).toFixed(6)}ms)${note}`,
    );
  }
}

let collecting: Test | undefined;

function collectIn(suite: Test, collect: () => void): void {
  const outer = collecting;
  collecting = suite;
  try {
    collect();
  } finally {
    collecting = outer;
  }
}

async function runAll(root: Test): Promise<void> {
  const start = performance.now();
  for (let seen = -1; seen !== totals.tests; await new Promise(setImmediate)) {
    seen = totals.tests;
    await root.runChildren();
  }
  collecting = undefined;
  await root.runHooks(root.hooks.after);
  for (const [name, count] of Object.entries(totals)) {
    console.log(`ℹ ${name} ${String(count)}`);
    Reflect.set(totals, name, 0);
  }
  console.log(`ℹ duration_ms ${(performance.now() - start).toFixed(6)}`);
  if (failures.length === 0) return;
  console.log(`\n✖ failing tests:\n\n${failures.splice(0).join("\n")}`);
  process.exitCode = 1;
}

function current(): Test {
  if (!collecting) void runAll((collecting = new Test("", {})));
  return collecting;
}

function declarer(isSuite: boolean) {
  const declare =
    (forced?: Options) =>
    (...args: unknown[]) =>
      current().add(isSuite, args, forced);
  return Object.assign(declare(), {
    only: declare(),
    skip: declare({ skip: true }),
    todo: declare({ todo: true }),
  });
}

const hook = (kind: HookName) => (body: Body) => void current().hooks[kind].push(body);
const [test, suite] = [declarer(false), declarer(true)];

export default Object.assign(test, {
  test,
  it: test,
  suite,
  describe: suite,
  mock,
  before: hook("before"),
  after: hook("after"),
  beforeEach: hook("beforeEach"),
  afterEach: hook("afterEach"),
});
