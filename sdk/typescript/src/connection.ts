// The `cloche rpc` process that serves every session of this program.
import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

import { ClocheError } from "./errors.js";
import { decode, encode } from "./values.js";

export interface ToolRequest {
  name: string;
  arguments: Record<string, unknown>;
  extra: unknown[];
}

/** What to do with the messages that belong to one request. */
export interface Listeners {
  /** Cancels the request. If that is in time, the request rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  onOutput?: (stream: "stdout" | "stderr", text: string) => void;
  onTool?: (request: ToolRequest, signal: AbortSignal) => Promise<unknown>;
}

interface Waiting extends Listeners {
  resolve: (result: unknown) => void;
  reject: (reason: unknown) => void;
}

type Message =
  | { method: "output"; params: { call: number; stream: "stdout" | "stderr"; text: string } }
  | { method: "tool"; id: number; params: { call: number } }
  | { method: "$/cancelRequest"; params: { id: number } }
  | {
      method?: undefined;
      id: number;
      result?: unknown;
      error?: { code: number; message: string; data?: { errno?: string } };
    };

const CANCELLED = -32800;
const TOOL_FAILED = -32000;
const MAX_LINE_BYTES = 256 * 2 ** 20;
const KEPT_STDERR = 2000;

function findProgram(): string {
  const bundled = fileURLToPath(new URL("../runtime/bin/cloche", import.meta.url));
  return process.env.CLOCHE_PROGRAM || (existsSync(bundled) ? bundled : "cloche");
}

export class Connection {
  static #shared: Connection | undefined;

  /** Starts the server on first use, and again if it has died. */
  static shared(): Connection {
    if (!this.#shared || this.#shared.#failure) this.#shared = new Connection(findProgram());
    return this.#shared;
  }

  readonly #child;
  readonly #waiting = new Map<number, Waiting>();
  readonly #runningTools = new Map<number, AbortController>();
  #lastId = 0;
  #failure: string | undefined;

  private constructor(program: string) {
    // Detached, so that Ctrl-C is this program's to handle. The server ends when its input does.
    this.#child = spawn(program, ["rpc"], { detached: true });
    let stderr = "";
    this.#child.on("error", (error) => {
      this.#fail(`cannot start Cloche (${error.message}); name its program in CLOCHE_PROGRAM`);
    });
    this.#child.on("close", (status, signal) => {
      const how = signal ? `was killed by ${signal}` : `exited with status ${status}`;
      this.#fail(`the Cloche server ${how}, and its sessions are gone\n${stderr}`.trim());
    });
    this.#child.stdin.on("error", () => {}); // "close" follows, and knows more.
    this.#child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-KEPT_STDERR);
    });
    createInterface({ input: this.#child.stdout }).on("line", (line) => this.#receive(line));
    this.#holdProcessWhileBusy();
  }

  get alive(): boolean {
    return this.#failure === undefined;
  }

  async request<T>(method: string, params: object, listeners: Listeners = {}): Promise<T> {
    if (this.#failure) throw new ClocheError(this.#failure);
    const { signal } = listeners;
    signal?.throwIfAborted();
    const id = ++this.#lastId;
    this.#send({ id, method, params: encode(params) });
    const cancel = () => this.#cancel(id);
    signal?.addEventListener("abort", cancel);
    try {
      return (await new Promise<unknown>((resolve, reject) => {
        this.#waiting.set(id, { ...listeners, resolve, reject });
        this.#holdProcessWhileBusy();
      })) as T;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#waiting.delete(id);
      this.#holdProcessWhileBusy();
    }
  }

  #holdProcessWhileBusy(): void {
    const { stdin, stdout, stderr } = this.#child;
    for (const handle of [this.#child, ...([stdin, stdout, stderr] as unknown as Socket[])]) {
      if (this.#waiting.size > 0) handle.ref();
      else handle.unref();
    }
  }

  #send(message: object): void {
    const line = Buffer.from(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
    // The server cannot say which request a line belonged to that it did not read.
    if (line.length > MAX_LINE_BYTES) throw new ClocheError("the message is larger than 256 MiB");
    this.#child.stdin.write(line);
  }

  #cancel(id: number): void {
    this.#send({ method: "$/cancelRequest", params: { id } });
  }

  #fail(reason: string): void {
    this.#failure ??= reason;
    for (const { reject } of this.#waiting.values()) reject(new ClocheError(this.#failure));
    for (const tool of this.#runningTools.values()) tool.abort();
  }

  #receive(line: string): void {
    let message: Message;
    try {
      message = JSON.parse(line) as Message;
    } catch {
      // A server that dies in the middle of a line is reported when it closes.
      this.#child.stdin.end();
      return;
    }
    if (message.method === "output") {
      this.#deliverOutput(message.params.call, message.params.stream, message.params.text);
    } else if (message.method === "tool") {
      void this.#runTool(message.id, message.params);
    } else if (message.method === "$/cancelRequest") {
      this.#runningTools.get(message.params.id)?.abort();
    } else {
      const { error } = message;
      const waiting = this.#waiting.get(message.id);
      if (error?.code === CANCELLED && waiting?.signal?.aborted) {
        waiting.reject(waiting.signal.reason);
      } else if (error) {
        waiting?.reject(new ClocheError(error.message, error.data?.errno));
      } else {
        try {
          waiting?.resolve(decode(message.result));
        } catch (problem) {
          waiting?.reject(problem);
        }
      }
    }
  }

  #deliverOutput(call: number, stream: "stdout" | "stderr", text: string): void {
    const waiting = this.#waiting.get(call);
    try {
      waiting?.onOutput?.(stream, text);
    } catch (error) {
      waiting?.reject(error);
      this.#cancel(call);
    }
  }

  async #runTool(id: number, params: { call: number }): Promise<void> {
    const controller = new AbortController();
    this.#runningTools.set(id, controller);
    try {
      const onTool = this.#waiting.get(params.call)?.onTool;
      if (!onTool) throw new Error("the call has ended");
      const result = await onTool(decode(params) as ToolRequest, controller.signal);
      this.#send({ id, result: encode(result) });
    } catch (error) {
      const text = error instanceof Error ? error.message : String(error);
      // The detour replaces lone surrogates, which the server's reader refuses.
      this.#send({ id, error: { code: TOOL_FAILED, message: Buffer.from(text).toString() } });
    } finally {
      this.#runningTools.delete(id);
    }
  }
}
