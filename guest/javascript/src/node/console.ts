import { load } from "../lazy";
import { formatWithOptions, inspect } from "./inspect";
import { process } from "./process";
import { WriteStream } from "./tty";

interface Output {
  write(text: string): unknown;
}

interface Options {
  stdout: Output;
  stderr?: Output;
  groupIndentation?: number;
  inspectOptions?: object;
}

function duration(ms: number): string {
  if (ms < 1000) return `${String(Number(ms.toFixed(3)))}ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(3)}s`;
  return `${String(Math.floor(ms / 60_000))}:${((ms % 60_000) / 1000).toFixed(3).padStart(6, "0")} (m:ss.mmm)`;
}

/** Each method is a closure, so that it works when it is passed on its own. */
function methodsFor(
  { stdout, stderr = stdout, groupIndentation = 2, inspectOptions = {} }: Options,
  groups = { indent: "" },
) {
  const counts = new Map<string, number>();
  const timers = new Map<string, number>();

  function print(output: Output, args: unknown[]): void {
    const [first] = args;
    const text =
      args.length === 1 && typeof first === "string"
        ? first
        : formatWithOptions(inspectOptions, ...args);
    const { indent } = groups;
    output.write(indent ? `${indent}${text.replaceAll("\n", `\n${indent}`)}\n` : `${text}\n`);
  }
  const log = (...args: unknown[]) => {
    print(stdout, args);
  };
  const error = (...args: unknown[]) => {
    print(stderr, args);
  };

  function group(...label: unknown[]): void {
    if (label.length > 0) print(stdout, label);
    groups.indent += " ".repeat(groupIndentation);
  }

  function logTime(method: string, label: string, data: unknown[]): void {
    const start = timers.get(label);
    if (start === undefined)
      process.emitWarning(`No such label '${label}' for console.${method}()`);
    else log("%s: %s", label, duration(native.now() - start), ...data);
  }

  return {
    log,
    info: log,
    debug: log,
    dirxml: log,
    error,
    warn: error,
    dir(value: unknown, options?: object) {
      log(inspect(value, { customInspect: false, ...inspectOptions, ...options }));
    },
    trace(...args: unknown[]) {
      const trace = {
        name: "Trace",
        message: formatWithOptions(inspectOptions, ...args),
        stack: "",
      };
      Error.captureStackTrace(trace);
      error(trace.stack);
    },
    assert(condition: unknown, ...args: unknown[]) {
      if (condition) return;
      if (typeof args[0] === "string") error(`Assertion failed: ${args[0]}`, ...args.slice(1));
      else error("Assertion failed", ...args);
    },
    table(data: unknown, columns?: string[]) {
      log(
        typeof data === "object" && data
          ? load("node/console-table").renderTable(data, columns)
          : data,
      );
    },
    count(label: unknown = "default") {
      const count = (counts.get(String(label)) ?? 0) + 1;
      counts.set(String(label), count);
      log(`${String(label)}: ${String(count)}`);
    },
    countReset(label: unknown = "default") {
      counts.delete(String(label));
    },
    group,
    groupCollapsed: group,
    groupEnd() {
      groups.indent = groups.indent.slice(groupIndentation);
    },
    time(label = "default") {
      timers.set(label, native.now());
    },
    timeLog(label = "default", ...data: unknown[]) {
      logTime("timeLog", label, data);
    },
    timeEnd(label = "default") {
      logTime("timeEnd", label, []);
      timers.delete(label);
    },
    ...Object.fromEntries(
      ["clear", "profile", "profileEnd", "timeStamp"].map((name) => [name, () => undefined]),
    ),
  };
}

function Console(this: object, stdout: Options | Output, stderr?: Output): void {
  Object.assign(this, methodsFor("write" in stdout ? { stdout, stderr } : stdout));
}

const streams = { stdout: new WriteStream(1), stderr: new WriteStream(2) };
Object.assign(process, streams);

const openGroups = { indent: "" };

/** A cell that failed did not get to close its groups. */
export function closeGroups(): void {
  openGroups.indent = "";
}

export const console = { ...methodsFor(streams, openGroups), Console };
export default console;
