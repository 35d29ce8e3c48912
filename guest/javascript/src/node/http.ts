// The client side of `http`, over the host's HTTP service.
import { Readable, Writable } from "node:stream";

import STATUS_CODES from "builtin-status-codes/browser";

import { unavailableFunctions } from "../errors";
import { type HttpAnswer, requestHttp } from "../host/http";
import EventEmitter from "./events";

type HeaderValue = string | number | string[];

interface Options {
  protocol?: string;
  host?: string;
  hostname?: string;
  port?: number | string;
  path?: string;
  method?: string;
  auth?: string;
  timeout?: number;
  signal?: AbortSignal;
  headers?: Record<string, HeaderValue>;
}

class IncomingMessage extends Readable {
  readonly httpVersion = "1.1";
  readonly complete = true;
  readonly headers: Record<string, string | string[] | undefined> = {};
  readonly rawHeaders: string[];
  readonly statusCode: number;
  readonly statusMessage: string;

  constructor({ status, reason, headers, body }: HttpAnswer) {
    super({ read: () => undefined });
    this.statusCode = status;
    this.statusMessage = reason;
    this.rawHeaders = headers.flat();
    for (const [written, value] of headers) {
      const name = written.toLowerCase();
      const values = [this.headers[name] ?? [], value].flat();
      this.headers[name] = name === "set-cookie" ? values : values.join(", ");
    }
    if (body.length > 0) this.push(body);
    this.push(null);
  }
}

class ClientRequest extends Writable {
  readonly method: string;
  readonly #url: string;
  readonly #headers = new Map<string, HeaderValue>();
  readonly #chunks: Buffer[] = [];
  readonly #stop = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #answered = false;

  constructor(url: string, { method = "GET", headers = {}, auth, timeout, signal }: Options) {
    super({ autoDestroy: false, signal });
    this.#url = url;
    this.method = method.toUpperCase();
    if (auth) this.setHeader("authorization", `Basic ${Buffer.from(auth).toString("base64")}`);
    for (const [name, value] of Object.entries(headers)) this.setHeader(name, value);
    if (timeout) this.setTimeout(timeout);
  }

  setHeader(name: string, value: HeaderValue): this {
    this.#headers.set(name.toLowerCase(), value);
    return this;
  }

  getHeader(name: string): HeaderValue | undefined {
    return this.#headers.get(name.toLowerCase());
  }

  removeHeader(name: string): void {
    this.#headers.delete(name.toLowerCase());
  }

  setTimeout(ms: number, listener?: () => void): this {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.emit("timeout"), ms).unref();
    return listener ? this.once("timeout", listener) : this;
  }

  abort(): void {
    this.destroy();
  }

  override _write(chunk: Buffer, _: string, done: () => void): void {
    this.#chunks.push(chunk);
    done();
  }

  override _final(done: () => void): void {
    const headers = [...this.#headers].flatMap(([name, value]) =>
      [value].flat().map((each) => [name, String(each)]),
    );
    const body = this.#chunks.length > 0 ? Buffer.concat(this.#chunks) : null;
    const respond = (answer: HttpAnswer) => {
      this.#answered = true;
      clearTimeout(this.#timer);
      const response = new IncomingMessage(answer).on("end", () => this.destroy());
      if (!this.emit("response", response)) response.resume();
    };
    requestHttp(
      { method: this.method, url: this.#url, headers, body, redirects: 0 },
      this.#stop.signal,
    ).then(
      (answer) => {
        process.nextTick(respond, answer);
      },
      (error: unknown) => this.destroy(error as Error),
    );
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#timer);
    this.#stop.abort();
    done(
      error ??
        (this.#answered
          ? null
          : Object.assign(new Error("socket hang up"), { code: "ECONNRESET" })),
    );
  }
}

class Agent extends EventEmitter {
  destroy(): void {
    this.removeAllListeners();
  }
}

export function clientFor(scheme: string) {
  function request(...args: unknown[]): ClientRequest {
    const listener = typeof args.at(-1) === "function" ? (args.pop() as () => void) : undefined;
    const base =
      typeof args[0] === "string" || args[0] instanceof URL
        ? new URL(args.shift() as string)
        : undefined;
    const options = (args[0] ?? {}) as Options;
    const host = options.hostname ?? options.host ?? base?.hostname ?? "localhost";
    const port = options.port ?? base?.port;
    const path = options.path ?? (base ? base.pathname + base.search : "/");
    const url = `${options.protocol ?? base?.protocol ?? scheme}//${host}${port ? `:${String(port)}` : ""}${path}`;
    const made = new ClientRequest(url, options);
    return listener ? made.once("response", listener) : made;
  }
  return {
    request,
    get: (...args: unknown[]) => request(...args).end(),
    Agent,
    globalAgent: new Agent(),
    ...unavailableFunctions(scheme.slice(0, -1), "createServer Server"),
  };
}

export default {
  ...clientFor("http:"),
  ClientRequest,
  IncomingMessage,
  STATUS_CODES,
  METHODS: ["CONNECT", "DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT", "TRACE"],
};
