// JSON-RPC with one server, which serves all of this program's sessions there.
import { startChild } from "./child.js";
import { ClocheError } from "./errors.js";
import type { Receiver, Transport } from "./transport.js";
import type { ServerOptions } from "./types.js";
import { decode, encode } from "./values.js";
import { overWebSocket, rpcAddress, upgrade } from "./websocket.js";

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
/** So that the answer fits in any server's limit. */
const LONGEST_TOOL_ERROR = 2 ** 16;

export class Connection {
  static #local: Connection | undefined;
  /** By address and key. */
  static readonly #remote = new Map<string, Promise<Connection>>();

  /**
   * Starts the server or connects to it on first use, and again if that has ended. With `wanted`, a
   * remote one is for that session alone, and ends when the last who `hold`s it lets go.
   */
  static async to({ url, apiKey }: ServerOptions, wanted?: Record<string, string>): Promise<Connection> {
    if (url === undefined) {
      if (apiKey !== undefined) throw new ClocheError("apiKey: it is for a server; give its `url` too");
      if (!this.#local?.alive) this.#local = new Connection(startChild, false);
      return this.#local;
    }
    const [address, key] = [rpcAddress(url), apiKey ?? process.env.CLOCHE_API_KEY ?? ""];
    if (!/^[ -~]+$/.test(key)) {
      throw new ClocheError("apiKey: give the server's key, here or in CLOCHE_API_KEY, as ASCII text");
    }
    if (wanted) {
      const upgraded = await upgrade(address, key, wanted);
      const own = new Connection((receiver) => overWebSocket(upgraded, receiver), true);
      own.#holders = 0;
      return own;
    }
    const name = `${address} ${key}`;
    let connecting = this.#remote.get(name);
    if (!connecting) {
      const forget = () => void this.#remote.delete(name);
      connecting = upgrade(address, key).then((upgraded) => {
        upgraded.socket.on("close", forget);
        return new Connection((receiver) => overWebSocket(upgraded, receiver), true);
      });
      connecting.catch(forget);
      this.#remote.set(name, connecting);
    }
    return connecting;
  }

  /** One that is not shared, to a process on this machine. */
  static over(start: (receiver: Receiver) => Transport): Connection {
    return new Connection(start, false);
  }

  readonly #transport: Transport;
  readonly #waiting = new Map<number, Waiting>();
  readonly #runningTools = new Map<number, AbortController>();
  #lastId = 0;
  #failure: string | undefined;
  #holders = Infinity;
  #lastHeard = performance.now();

  private constructor(
    start: (receiver: Receiver) => Transport,
    readonly isRemote: boolean,
  ) {
    this.#transport = start({
      onMessage: (message) => this.#receive(message),
      onEnd: (reason) => this.#fail(reason),
    });
    this.#holdProcessWhileBusy();
  }

  get alive(): boolean {
    return this.#failure === undefined;
  }

  get quietMs(): number {
    return performance.now() - this.#lastHeard;
  }

  /** Returns the way to let go. */
  hold(): () => void {
    this.#holders += 1;
    return () => {
      if (--this.#holders === 0) this.#transport.end();
    };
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
    this.#transport.hold(this.#waiting.size > 0);
  }

  #send(message: object): void {
    // The transport checks its size: a server cannot say which request it has not read.
    this.#transport.send(Buffer.from(JSON.stringify({ jsonrpc: "2.0", ...message })));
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
    this.#lastHeard = performance.now();
    let message: Message;
    try {
      message = JSON.parse(line) as Message;
    } catch {
      // A server that dies in the middle of a line is reported when it closes.
      this.#transport.end();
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
      const message = Buffer.from(text.slice(0, LONGEST_TOOL_ERROR)).toString();
      this.#send({ id, error: { code: TOOL_FAILED, message } });
    } finally {
      this.#runningTools.delete(id);
    }
  }
}
