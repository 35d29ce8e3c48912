// Serves the requests of bench/contenders.py for the peers that live in Node. See driver.py.
import { readFileSync, writeSync } from "node:fs";
import { createInterface } from "node:readline";

/** As STOP_AFTER in bench/workloads.py. */
export const STOP_AFTER_MS = 50;

export const step = (n: number): number => n + 1;

export interface Session {
  cell(code: string): unknown;
  echo(text: string): unknown;
  /** Gets ready, and returns a function that loops until it is stopped after STOP_AFTER_MS. */
  prepareSpin(): Promise<() => void>;
  close(): void;
}

export interface Driver {
  package: string;
  open(): Session | Promise<Session>;
  fresh(code: string): unknown;
  output(program: string): string | Promise<string>;
}

/** Each request has only some of these. */
interface Arguments {
  request: string;
  count: number;
  code: string;
  right: unknown;
  size: number;
  sessions: number;
  program: string;
}

function check(value: unknown, right: unknown): void {
  if (value !== right) throw new Error(`the result is wrong: ${String(value).slice(0, 80)}`);
}

async function repeat(count: number, action: () => unknown, right: unknown): Promise<number> {
  const start = performance.now();
  for (let i = 0; i < count; i++) {
    const value = action();
    check(value instanceof Promise ? await value : value, right);
  }
  return (performance.now() - start) / 1000 / count;
}

export function expectStop(loop: () => unknown, message: RegExp): void {
  try {
    loop();
  } catch (error) {
    if (!message.test(String(error))) throw error;
  }
}

/** The source of a `console` for a bare engine. It collects its lines in `printed`. */
export const CONSOLE = `
  globalThis.printed = "";
  globalThis.console = { log(...values) { printed += values.join(" ") + "\\n"; } };`;

function requestsOf(driver: Driver): Record<string, (given: Arguments) => unknown> {
  const held: Session[] = [];
  let serial = 0;
  const open = async (): Promise<Session> => held[held.push(await driver.open()) - 1];
  const lasting = async (): Promise<Session> => held[0] ?? open();
  return {
    version() {
      const path = new URL(`../node_modules/${driver.package}/package.json`, import.meta.url);
      return JSON.parse(readFileSync(path, "utf8")).version;
    },
    fresh: ({ count, code, right }) => repeat(count, () => driver.fresh(code), right),
    // Only contenders that run JavaScript are asked this.
    new_fresh: ({ count, code, right }) =>
      repeat(count, () => driver.fresh(`// ${serial++}\n${code}`), right),
    async cell({ count, code, right }) {
      const session = await lasting();
      return repeat(count, () => session.cell(code), right);
    },
    async echo({ count, size }) {
      const session = await lasting();
      const text = Buffer.alloc(size, "0123456789").toString();
      return repeat(count, () => session.echo(text), text);
    },
    async stop() {
      const spin = await (await lasting()).prepareSpin();
      return (await repeat(1, spin, undefined)) - STOP_AFTER_MS / 1000;
    },
    async hold({ sessions }) {
      for (let i = 0; i < sessions; i++) check((await open()).cell("1+1"), 2);
    },
    output: ({ program }) => driver.output(program),
  };
}

export async function serve(driver: Driver): Promise<void> {
  const requests = requestsOf(driver);
  for await (const line of createInterface({ input: process.stdin })) {
    const given: Arguments = JSON.parse(line);
    const request = requests[given.request];
    let answer: object;
    try {
      answer = request ? { value: (await request(given)) ?? null } : { absent: true };
    } catch (error) {
      answer = { error: String(error) };
    }
    writeSync(1, JSON.stringify(answer) + "\n");
  }
  process.exit();
}
