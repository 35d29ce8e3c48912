import type { Tool } from "./tools.js";

export type Language = "python" | "javascript" | "typescript" | "micropython" | "bash";
export type Tier = "wasm" | "jail" | "gvisor" | "vm";
/** Seconds, or text such as "500ms". */
export type Duration = number | string;
/** Bytes, or text such as "64M". */
export type Size = number | string;

export interface Mount {
  host: string;
  /** Absolute, or relative to /work. */
  guest: string;
  writable?: boolean;
}

/** The guest sees a placeholder; the value replaces it in requests to `hosts` alone. */
export interface Secret {
  value: string;
  hosts: readonly string[];
}

/** Limits for one call. */
export interface CallLimits {
  /** Wall time; 30 seconds by default. */
  timeout?: Duration;
  cpuTime?: Duration;
  /** A deterministic budget of instructions (wasm tier). */
  fuel?: number;
}

/** A `cloche serve` to run on, in place of this machine. */
export interface ServerOptions {
  /** Such as "http://127.0.0.1:8080". */
  url?: string;
  /** By default, `CLOCHE_API_KEY`. */
  apiKey?: string;
}

export interface OpenOptions extends SessionOptions {
  /** Stores the session from the start, as a `name` does, so that it outlasts any crash. */
  keep?: boolean;
}

/** What a session may use and do. Nothing is allowed until it is granted here. */
export interface SessionOptions extends CallLimits, ServerOptions {
  // The table of options begins; `make format` writes it.
  /** The language: python, javascript, typescript, micropython or bash. */
  language?: Language | "py" | "js" | "ts" | "sh";
  /** The kind of sandbox: wasm, jail, gvisor, vm or auto. */
  tier?: Tier | "auto";
  /** The root file system of the gvisor and vm tiers; the jail also takes data. */
  image?: string;
  /** How the vm tier runs: kvm, or tcg for slow, insecure emulation. */
  accel?: "kvm" | "tcg";
  /** How long code has to stop by itself before it is killed. */
  grace?: Duration;
  /** The guest's memory: by default 512 MiB in wasm, else 2 GiB. */
  memory?: Size;
  /** The sandbox's own files: by default 256 MiB in wasm, else 2 GiB. */
  disk?: Size;
  /** The processes and threads of a native tier: by default 256. */
  processes?: number;
  /** The output that is kept of each stream in one call. */
  maxOutput?: Size;
  /** One value that crosses the wall, such as a result. */
  maxMessage?: Size;
  /** The tool calls and requests that the host works on at once. */
  maxCallsInFlight?: number;
  /** The body of one HTTP request or response. */
  maxHttpBody?: Size;
  /** The host's functions that code may call. */
  tools?: readonly Tool[];
  /** The host's folders and files that code may read, or with rw change. */
  mounts?: readonly (string | Mount)[];
  /** The hosts that code may reach; *.NAME stands for the subdomains of NAME. */
  allowHosts?: readonly string[];
  /** Variables whose true values are sent to their hosts, and never shown to code. */
  secrets?: Record<string, Secret>;
  /** Environment variables; the host's own are never inherited. */
  env?: Record<string, string>;
  /** Requirements or local wheels to install first. */
  packages?: readonly string[];
  /** Python modules that are imported before the first call. */
  preload?: readonly string[];
  /** The name of a stored session, which is made on first use. */
  name?: string;
  /** Where sessions and packages are kept. */
  stateDir?: string;
  /** The idle time after which a session gives up its process. */
  sleepAfter?: Duration;
  // The table of options ends.
}

export interface RunOptions extends CallLimits {
  /** Global variables to set first. */
  inputs?: Record<string, unknown>;
  /** Gets output as it comes. If it throws, the call is interrupted and rejects with that error. */
  onOutput?: (stream: "stdout" | "stderr", text: string) => void;
  /**
   * Interrupts the call, whose status is then "interrupted". A call that has not yet started
   * rejects with the signal's reason.
   */
  signal?: AbortSignal;
  /** What the code reads from its standard input. */
  stdin?: string | Uint8Array;
  /** Runs the code as a whole program, as `python FILE ARG...` would. */
  script?: { filename?: string; arguments?: readonly string[] };
  /** False: output goes to `onOutput` alone. */
  collectOutput?: boolean;
  /** False: the last expression is not sent back. */
  wantValue?: boolean;
  /** True: code that misuses a tool's types has the status "error", and none of it runs. */
  typeCheck?: boolean;
}

export interface ResumeOptions extends RunOptions {
  /** False raises `ToolError` in the guest. */
  approve?: boolean;
  /**
   * The `pending.id` that the answer is for; by default, the call that this session object last
   * showed. If another call waits, `resume` rejects.
   */
  call?: string;
  /** Why the call is refused. The guest's `ToolError` has this text. */
  reason?: string;
  /** True: the answer is also for each of `pending.others`. */
  all?: boolean;
}

export interface SnapshotOptions {
  /** True: the snapshot holds its guest too, so it opens in any state folder. */
  portable?: boolean;
}

export type Status =
  | "ok"
  | "error"
  | "interrupted"
  | "timeout"
  | "out_of_memory"
  | "out_of_fuel"
  | "paused"
  | "crashed";

export interface GuestError {
  name: string;
  message: string;
  /** The user's frames and source lines. */
  traceback: string;
  /** What to do, when the sandbox is the cause; else empty. */
  hint: string;
}

/** The tool call that waits for approval. */
export interface Pending {
  tool: string;
  arguments: Record<string, unknown>;
  /** Names this call and no other, for `resume({ call })`. */
  id: string;
  /** The cell's other calls that wait for approval now, if any. `resume({ all })` answers them too. */
  others?: Pick<Pending, "tool" | "arguments">[];
}

/** A file in the working folder that a call created, changed or removed. */
export interface FileChange {
  /** Relative to the working folder. */
  path: string;
  change: "created" | "changed" | "removed";
  /** In bytes, after the call. It is 0 for a removed file. */
  size: number;
  mimeType: string;
}

/** How one call ended. All of it comes from the guest, and is not to be trusted. */
export interface Result {
  status: Status;
  stdout: string;
  stderr: string;
  truncated: boolean;
  /** The last expression, or null. */
  value: unknown;
  /** Its repr. */
  text: string | null;
  /** Each maps MIME types to content. */
  displays: Record<string, unknown>[];
  error: GuestError | null;
  exitCode: number;
  tier: Tier;
  /** What became of the session's variables. `lost` says what else is gone. */
  state: "kept" | "rolled_back" | "lost";
  /**
   * What the session no longer has: "variables", "shell", "processes" or "files" for all of them,
   * and after a restore of a jail, each "variable NAME" and "process COMMAND".
   */
  lost: string[];
  pending: Pending | null;
  /** What the call did outside the sandbox. A rollback does not undo it. */
  effects: { kind: "tool" | "http" | "write"; target: string }[];
  /** The first 1,000, in the order of their paths. */
  files: FileChange[];
  usage: { wallMs: number; cpuMs: number; peakMemoryBytes: number; fuel?: number | null };
}

/** A path in the guest or on this machine. Bytes can name a file whose name is not UTF-8. */
export type Path = string | Uint8Array;

/** A program with its arguments, or a line for the guest's bash. */
export type Command = string | readonly Path[];

export interface CommandOptions {
  /** Absolute, or relative to /work. */
  cwd?: string;
  /** Added to the session's variables. */
  env?: Record<string, string>;
}

export type ExecOptions = CommandOptions &
  Pick<RunOptions, "timeout" | "cpuTime" | "onOutput" | "signal" | "stdin" | "collectOutput">;

export interface SpawnOptions extends CommandOptions {
  /** True: its standard streams are a new terminal, by default of 24 rows and 80 columns. */
  terminal?: boolean;
  rows?: number;
  columns?: number;
}

export interface WaitOptions {
  timeout?: Duration;
  /** Ends the wait, which rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** What a path is. A link is described, and not followed. */
export interface FileStatus {
  type: "file" | "directory" | "symlink";
  size: number;
  /** The permission bits, as `0o644`. */
  mode: number;
  /** In seconds since 1970. */
  modified: number;
  /** Where a link leads. */
  target: string | null;
}

export interface FileEntry {
  name: string;
  /** The name's bytes, if they are not UTF-8. */
  exactName?: Uint8Array;
  type: "file" | "directory" | "symlink";
  size: number;
}

/** Candidates that replace `code.slice(start, end)`. */
export interface Completions {
  matches: string[];
  start: number;
  end: number;
}
