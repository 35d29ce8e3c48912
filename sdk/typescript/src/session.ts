/// <reference lib="esnext.disposable" preserve="true" />
import { Connection, type Listeners } from "./connection.js";
import { ClocheError } from "./errors.js";
import { type Files, filesOf } from "./files.js";
import { Line, type Opened } from "./line.js";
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
  OpenOptions,
  Pending,
  Result,
  ResumeOptions,
  RunOptions,
  ServerOptions,
  SessionOptions,
  SnapshotOptions,
  SpawnOptions,
  Tier,
} from "./types.js";

/** No call has this id. */
const UNSEEN = "unseen";

const forgotten = new FinalizationRegistry<Line>((line) => void line.abandon());

/**
 * A sandbox whose variables and files last from one call to the next. Its calls queue. In the native
 * tiers, commands, files and ports wait neither for a cell nor for each other.
 */
export class Session implements AsyncDisposable {
  static async open({ keep, ...options }: OpenOptions = {}): Promise<Session> {
    return Session.#start("open", keep ? { keep } : {}, options);
  }

  /** A snapshot carries no authority: `options` grants tools, mounts, hosts and secrets again. */
  static async restore(snapshot: Uint8Array, { keep, ...options }: OpenOptions = {}): Promise<Session> {
    return Session.#start("restore", keep ? { snapshot, keep } : { snapshot }, options);
  }

  /**
   * Opens a session that exists, by its `id` or its name. Give its `tools` again. A server's session
   * keeps its other options, and one on this machine takes them all anew.
   */
  static async connect(id: string, options: SessionOptions = {}): Promise<Session> {
    const session = await Session.#start("connect", { id }, options, { session: id });
    // One that was open has the tools of its last client.
    if (options.tools && options.url !== undefined) await session.setTools(options.tools);
    return session;
  }

  static async #start(
    method: string,
    params: object,
    options: SessionOptions,
    wanted: Record<string, string> | undefined = options.name ? { name: options.name } : undefined,
  ): Promise<Session> {
    const toolbox = new Toolbox(options.tools);
    const request = { ...params, options: sessionParams(options, toolbox) };
    const connection = await Connection.to(options, wanted);
    const letGo = connection.hold();
    try {
      const opened = await connection.request<Opened>(method, request);
      const server = { url: options.url, apiKey: options.apiKey } as ServerOptions;
      const line = new Line(server, connection, opened, toolbox.descriptions, method !== "connect");
      const session = new Session(line, toolbox, opened);
      // A stored session may open at a pause, and has then seen that call.
      if (method !== "open" || options.name) await session.pending();
      return session;
    } finally {
      letGo();
    }
  }

  readonly language: Language;
  readonly tier: Tier;
  readonly files: Files;
  readonly ports: Ports;

  readonly #requests: Requests;
  readonly #forwards = new Set<Port>();
  readonly #line: Line;
  #toolbox: Toolbox;
  #closing: Promise<void> | undefined;
  /** The id of the call that this object last showed, or `UNSEEN` once it has only run code. */
  #seen: string | undefined;

  private constructor(line: Line, toolbox: Toolbox, opened: Opened) {
    if (!(line instanceof Line)) {
      throw new TypeError("a session is made with `await Session.open(options)`");
    }
    this.#line = line;
    this.#toolbox = toolbox;
    this.language = opened.language;
    this.tier = opened.tier;
    const isSideBySide = opened.side_by_side ?? false;
    this.#requests = {
      isRemote: line.connection.isRemote,
      isSideBySide,
      ask: <T>(method: string, params = {}, signal?: AbortSignal) =>
        this.#request<T>(method, snakeCased(params), { signal }, isSideBySide).catch((error: unknown) => {
          throw signal?.aborted ? signal.reason : error;
        }),
    };
    this.files = filesOf(this.#requests);
    this.ports = portsOf(this.#requests, this.#forwards);
    forgotten.register(this, line, this);
  }

  /** What `connect` takes. */
  get id(): string {
    if (!this.#line.id) throw new ClocheError("this server is of an earlier release, whose sessions have no ids");
    return this.#line.id;
  }

  /** Stores the session from now on, perhaps under a name. It gives the `id`. */
  async keep(name?: string): Promise<string> {
    return this.#keep("keep", name);
  }

  /** `keep`, and closes this object alone. It gives the `id`, for `connect`. */
  async detach(name?: string): Promise<string> {
    const id = await this.#keep("detach", name);
    this.#closing ??= Promise.resolve();
    await this.close();
    return id;
  }

  async #keep(method: string, name: string | undefined): Promise<string> {
    const { id } = await this.#request<{ id: string }>(method, snakeCased({ name }));
    [this.#line.id, this.#line.isKept] = [id, true];
    return id;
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

  /**
   * Goes on from the tool call at which the session paused. `approve: false` raises `ToolError`
   * there. Without `approve`, it takes the decision of a server's console or of `cloche sessions`.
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
      this.#line.tools = toolbox.descriptions;
    } catch (error) {
      if (this.#toolbox === toolbox) this.#toolbox = before;
      throw error;
    }
  }

  async install(...packages: string[]): Promise<void> {
    const named = this.#line.connection.isRemote ? packages : packages.map(absolutePackage);
    await this.#perform("install", { packages: named });
  }

  async snapshot(options: SnapshotOptions = {}): Promise<Uint8Array> {
    return this.#request("snapshot", options.portable ? { portable: true } : {});
  }

  /** An independent session with the same state and the same grants. */
  async fork(): Promise<Session> {
    const opened = await this.#request<Opened>("fork");
    const { server, connection, tools } = this.#line;
    const twin = new Session(new Line(server, connection, opened, tools), this.#toolbox, opened);
    await twin.pending();
    return twin;
  }

  /** Gives up the session's process now. The next use wakes it. */
  async sleep(): Promise<void> {
    await this.#perform("sleep");
  }

  /**
   * Interrupts a running call and ends the session. It may be called again. A named session stays
   * stored, unless you `remove` it.
   */
  async close({ remove = false }: { remove?: boolean } = {}): Promise<void> {
    forgotten.unregister(this);
    this.#closing ??= this.#perform("close", remove ? { remove } : {}).catch((error: unknown) => {
      if (remove || this.#line.connection.alive) throw error;
    });
    try {
      await Promise.all([this.#closing, ...Array.from(this.#forwards, (port) => port.close())]);
    } finally {
      this.#line.release();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.close();
  }

  async #request<T>(method: string, params: object = {}, listeners?: Listeners, isBeside = false): Promise<T> {
    if (!isBeside && method !== "interrupt" && method !== "close" && isInToolOf(this)) {
      throw new ClocheError("a tool cannot use the session that waits for it");
    }
    const answer = this.#line.ask<T>(method, params, listeners);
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
