// `readline` for input that is not a terminal.
import type { Readable, Writable } from "node:stream";
import { StringDecoder } from "node:string_decoder";

import { AbortError, nodeError } from "../errors";
import EventEmitter from "./events";

interface Options {
  input: Readable;
  output?: Writable;
  prompt?: string;
  signal?: AbortSignal;
}

class Interface extends EventEmitter {
  readonly input: Readable;
  readonly output: Writable | undefined;
  readonly terminal = false;
  closed = false;
  paused = false;
  #prompt: string;
  #pending = "";
  #afterReturn = false;
  #answer: ((line: string) => void) | undefined;
  #lines: AsyncGenerator<string> | undefined;
  readonly #decoder = new StringDecoder();

  constructor(input: Options | Readable, output?: Writable) {
    super();
    const options: Options = "input" in input ? input : { input, output };
    this.input = options.input;
    this.output = options.output;
    this.#prompt = options.prompt ?? "> ";
    const listeners = Object.entries({
      data: (data: string | Buffer) => {
        this.write(data);
      },
      error: (error: unknown) => this.emit("error", error),
      end: () => {
        if (this.#pending) this.emit("line", this.#pending);
        this.close();
      },
    });
    for (const [name, listener] of listeners) this.input.on(name, listener);
    this.once("close", () => {
      for (const [name, listener] of listeners) this.input.off(name, listener);
    });
    options.signal?.addEventListener("abort", () => {
      this.close();
    });
    this.input.resume();
  }

  write(data: string | Buffer): void {
    const text = typeof data === "string" ? data : this.#decoder.write(data);
    const fresh = this.#afterReturn && text.startsWith("\n") ? text.slice(1) : text;
    const lines = fresh.includes("\r") ? fresh.split(/\r\n?|\n/) : fresh.split("\n");
    this.#afterReturn = text.endsWith("\r");
    lines[0] = this.#pending + lines[0];
    this.#pending = lines.pop() ?? "";
    for (const line of lines) {
      const answer = this.#answer;
      this.#answer = undefined;
      if (answer) answer(line);
      else this.emit("line", line);
    }
  }

  question(query: string, ...rest: unknown[]): unknown {
    if (this.closed) throw nodeError(Error, "ERR_USE_AFTER_CLOSE", "readline was closed");
    this.#answer ??= rest.at(-1) as (line: string) => void;
    this.resume().output?.write(query);
    return undefined;
  }

  prompt(): void {
    if (!this.closed) this.resume();
    this.output?.write(this.#prompt);
  }

  setPrompt(prompt: string): void {
    this.#prompt = prompt;
  }

  getPrompt(): string {
    return this.#prompt;
  }

  #setPaused(paused: boolean): this {
    if (this.paused === paused) return this;
    const action = paused ? "pause" : "resume";
    this.paused = paused;
    this.input[action]();
    this.emit(action);
    return this;
  }

  pause(): this {
    return this.#setPaused(true);
  }

  resume(): this {
    return this.#setPaused(false);
  }

  close(): void {
    if (this.closed) return;
    this.pause();
    this.closed = true;
    this.emit("close");
  }

  [Symbol.dispose](): void {
    this.close();
  }

  [Symbol.asyncIterator](): AsyncGenerator<string> {
    return (this.#lines ??= this.#readLines(EventEmitter.on(this, "line", { close: ["close"] })));
  }

  async *#readLines(events: AsyncIterable<unknown[]>): AsyncGenerator<string> {
    for await (const [line] of events) yield line as string;
  }
}

class PromisesInterface extends Interface {
  override question(query: string, options?: { signal?: AbortSignal }): Promise<string> {
    return new Promise((resolve, reject) => {
      const signal = options?.signal;
      signal?.addEventListener("abort", () => {
        reject(new AbortError(signal));
      });
      super.question(query, resolve);
    });
  }
}

const control = (output: Writable | undefined, sequence: string) =>
  output?.write(`\x1b[${sequence}`) ?? true;

export default {
  Interface,
  createInterface: (input: Options | Readable, output?: Writable) => new Interface(input, output),
  emitKeypressEvents: () => undefined,
  clearLine: (output: Writable, side: number) =>
    control(output, ["1K", "2K", "0K"][Math.sign(side) + 1]),
  clearScreenDown: (output: Writable) => control(output, "0J"),
  cursorTo: (output: Writable, x: number, y?: unknown) =>
    control(
      output,
      typeof y === "number" ? `${String(y + 1)};${String(x + 1)}H` : `${String(x + 1)}G`,
    ),
  moveCursor(output: Writable, x: number, y: number) {
    if (x) control(output, String(Math.abs(x)) + (x < 0 ? "D" : "C"));
    return !y || control(output, String(Math.abs(y)) + (y < 0 ? "A" : "B"));
  },
  promises: {
    Interface: PromisesInterface,
    createInterface: (input: Options | Readable, output?: Writable) =>
      new PromisesInterface(input, output),
  },
};
