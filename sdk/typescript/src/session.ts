/// <reference lib="esnext.disposable" preserve="true" />
import { Connection, type Listeners } from "./connection.js";
import { ClocheError } from "./errors.js";
import { type Files, filesOf } from "./files.js";
import { type HistoryEntry, toHistoryEntry } from "./history.js";
import { absolutePackage, callParams, commandParams, sessionParams, snakeCased, toResult } from "./params.js";
import { type Port, type Ports, portsOf } from "./ports.js";
import { Process } from "./process.js";
import type { Requests } from "./requests.js";
import { isInToolOf, type Tool, Toolbox } from "./tools.js";
import type {
  Command,
  Completions,
  ExecOptions,
  Language,
  Pending,
  Result,
  ResumeOptions,
  RunOptions,
  SessionOptions,
  SnapshotOptions,
  SpawnOptions,
  Tier,
} from "./types.js";

interface Opened {
  session: number;
  language: Language;
  tier: Tier;
  side_by_side?: boolean;
}

/** No call has this id. */
const UNSEEN = "unseen";

const forgotten = new FinalizationRegistry<[Connection, number]>(([connection, session]) => {
  connection.request("close", { session }).catch(() => {});
});

/**
 * A sandbox whose variables and files last from one call to the next. Its calls queue. In the native
 * tiers, commands, files and ports wait neither for a cell nor for each other.
 */
export class Session implements AsyncDisposable {
  static async open(options: SessionOptions = {}): Promise<Session> {
    return Session.#start("open", {}, options);
  }

  /** A snapshot carries no authority: `options` grants tools, mounts, hosts and secrets again. */
  static async restore(snapshot: Uint8Array, options: SessionOptions = {}): Promise<Session> {
    return Session.#start("restore", { snapshot }, options);
  }

  static async #start(method: string, params: object, options: SessionOptions): Promise<Session> {
    const toolbox = new Toolbox(options.tools);
    const request = { ...params, options: sessionParams(options, toolbox) };
    const connection = await Connection.to(options);
    const session = new Session(connection, toolbox, await connection.request(method, request));
    // A stored session may open at a pause, and has then seen that call.
    if (method === "restore" || options.name) await session.pending();
    return session;
  }

  readonly language: Language;
  readonly tier: Tier;
  readonly files: Files;
  readonly ports: Ports;

  readonly #requests: Requests;
  readonly #forwards = new Set<Port>();
  readonly #connection: Connection;
  #toolbox: Toolbox;
  readonly #id: number;
  #closing: Promise<void> | undefined;
  /** The id of the call that this object last showed, or `UNSEEN` once it has only run code. */
  #seen: string | undefined;

  private constructor(connection: Connection, toolbox: Toolbox, opened: Opened) {
    if (!(connection instanceof Connection)) {
      throw new TypeError("a session is made with `await Session.open(options)`");
    }
    this.#connection = connection;
    this.#toolbox = toolbox;
    this.#id = opened.session;
    this.language = opened.language;
    this.tier = opened.tier;
    const isSideBySide = opened.side_by_side ?? false;
    this.#requests = {
      isRemote: connection.isRemote,
      isSideBySide,
      ask: <T>(method: string, params = {}, signal?: AbortSignal) =>
        this.#request<T>(method, snakeCased(params), { signal }, isSideBySide).catch((error: unknown) => {
          throw signal?.aborted ? signal.reason : error;
        }),
    };
    this.files = filesOf(this.#requests);
    this.ports = portsOf(this.#requests, this.#forwards);
    forgotten.register(this, [connection, this.#id], this);
  }

  /** Whatever the guest does is a result; a rejection means that the code did not start. */
  async run(code: string, options: RunOptions = {}): Promise<Result> {
    return this.#call("run", { code }, options);
  }

  /** Runs `command` in the sandbox's lasting bash (native tiers). */
  async shell(command: string, options: RunOptions = {}): Promise<Result> {
    return this.#call("run", { code: command, shell: true }, options);
  }

  /**
   * Runs a program with its arguments, or a line for a new bash, to its end (native tiers). A limit
   * ends it with all that it has started, and nothing else.
   */
  async exec(command: Command, options: ExecOptions = {}): Promise<Result> {
    const { cwd, env, ...call } = options;
    const [params, listeners] = callParams(call, this.#toolbox, this);
    return toResult(await this.#request("exec", { ...params, ...commandParams(command, cwd, env) }, listeners, true));
  }

  /** Starts a process that has no time limit, perhaps on a terminal (native tiers). */
  async spawn(command: Command, options: SpawnOptions = {}): Promise<Process> {
    const { cwd, env, ...terminal } = options;
    const started = await this.#requests.ask<{ process: number; pid: number }>("spawn", {
      ...terminal,
      ...commandParams(command, cwd, env),
    });
    return new Process(this.#requests, started);
  }

  /** What did not come back when the session was last restored, as in `Result.lost`. */
  async notRestored(): Promise<string[]> {
    return this.#requests.ask("not_restored");
  }

  /** What a session that has a name, or is on a server, has done, oldest first. */
  async history(): Promise<HistoryEntry[]> {
    return (await this.#requests.ask<object[]>("history")).map(toHistoryEntry);
  }

  /**
   * Goes on from the tool call at which the session paused. `approve: false` raises `ToolError`
   * there. Without `approve`, a named session takes the decision of `cloche sessions approve`.
   */
  async resume(options: ResumeOptions = {}): Promise<Result> {
    // The call is named now: by the time this has its turn, an earlier yes may have led to another.
    const call = options.call || (typeof options.approve === "boolean" ? this.#seen : undefined);
    return this.#call("resume", call === undefined ? {} : { call }, options);
  }

  /** Stops the cell that is running, and keeps the variables. If there is none, it stops each `exec`. */
  async interrupt(): Promise<void> {
    if (!this.#closing) await this.#perform("interrupt");
  }

  /** The tool call that waits for `resume`, if any. */
  async pending(): Promise<Pending | null> {
    const pending = await this.#request<Pending | null>("pending");
    if (pending) this.#seen = pending.id;
    return pending;
  }

  /** Text for a model's prompt: what works in this session, and typed stubs of its tools. */
  async describe(): Promise<string> {
    return this.#request("describe");
  }

  /** Positions are indices into `code`. */
  async complete(code: string, cursor = code.length): Promise<Completions> {
    // The server counts code points.
    const points = [...code];
    const index = (count: number) => points.slice(0, count).join("").length;
    const params = { code, cursor: [...code.slice(0, cursor)].length };
    const { matches, start, end } = await this.#request<Completions>("complete", params);
    return { matches, start: index(start), end: index(end) };
  }

  /** Replaces the tools, between calls. Variables stay, and `describe` has the new stubs. */
  async setTools(tools: readonly Tool[]): Promise<void> {
    const [before, toolbox] = [this.#toolbox, new Toolbox(tools)];
    // At once, for a call that is queued behind this one.
    this.#toolbox = toolbox;
    try {
      await this.#perform("set_tools", { tools: toolbox.descriptions });
    } catch (error) {
      if (this.#toolbox === toolbox) this.#toolbox = before;
      throw error;
    }
  }

  async install(...packages: string[]): Promise<void> {
    const named = this.#connection.isRemote ? packages : packages.map(absolutePackage);
    await this.#perform("install", { packages: named });
  }

  async snapshot(options: SnapshotOptions = {}): Promise<Uint8Array> {
    return this.#request("snapshot", options.portable ? { portable: true } : {});
  }

  /** An independent session with the same state and the same grants. */
  async fork(): Promise<Session> {
    const twin = new Session(this.#connection, this.#toolbox, await this.#request("fork"));
    await twin.pending();
    return twin;
  }

  /** Gives up the session's process now. The next use wakes it. */
  async sleep(): Promise<void> {
    await this.#perform("sleep");
  }

  /** Interrupts a running call and ends the session. It may be called again. */
  async close(): Promise<void> {
    forgotten.unregister(this);
    this.#closing ??= this.#perform("close").catch((error: unknown) => {
      if (this.#connection.alive) throw error;
    });
    await Promise.all([this.#closing, ...Array.from(this.#forwards, (port) => port.close())]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  async #request<T>(method: string, params: object = {}, listeners?: Listeners, isBeside = false): Promise<T> {
    if (!isBeside && method !== "interrupt" && method !== "close" && isInToolOf(this)) {
      throw new ClocheError("a tool cannot use the session that waits for it");
    }
    const answer = this.#connection.request<T>(method, { ...params, session: this.#id }, listeners);
    // Until the answer comes, the closure keeps this session from being collected, and so closed.
    return answer.finally(() => this);
  }

  async #perform(method: string, params?: object): Promise<void> {
    await this.#request(method, params);
  }

  async #call(method: string, params: object, options: RunOptions): Promise<Result> {
    const [shared, listeners] = callParams(options, this.#toolbox, this);
    this.#seen ??= UNSEEN;
    const result = toResult(await this.#request(method, { ...shared, ...params }, listeners));
    if (result.pending) this.#seen = result.pending.id;
    return result;
  }
}

/** Runs `code` in a fresh sandbox. */
export async function run(code: string, options: SessionOptions & RunOptions = {}): Promise<Result> {
  const { inputs, onOutput, signal, stdin, script, collectOutput, wantValue, typeCheck, ...sandbox } = options;
  const toolbox = new Toolbox(sandbox.tools);
  const call = { inputs, onOutput, signal, stdin, script, collectOutput, wantValue, typeCheck };
  const [params, listeners] = callParams(call, toolbox);
  const request = { ...params, code, options: sessionParams(sandbox, toolbox) };
  const connection = await Connection.to(sandbox);
  return toResult(await connection.request("run_once", request, listeners));
}
