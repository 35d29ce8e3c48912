// Describes what a program threw, with its own frames alone.
import { inspect } from "node:util";

import { process } from "./process";

export interface Failure {
  name: string;
  message: string;
  traceback: string;
  hint: string;
}

const LONGEST_EXCERPT = 500;
const NO_NETWORK = "The network is off in this sandbox. Grant a host with --allow-host or allow_hosts=.";
const NO_PACKAGE = "Add the package that provides it with --package, packages= or install().";
const HINTS_BY_CODE: Record<string, string | undefined> = {
  EAI_AGAIN: NO_NETWORK,
  ENETUNREACH: NO_NETWORK,
  ENOTFOUND: NO_NETWORK,
  ERR_MODULE_NOT_FOUND: NO_PACKAGE,
  MODULE_NOT_FOUND: NO_PACKAGE,
  ENOSPC: "The sandbox's disk is full. Remove files, or raise --disk.",
  EROFS: "Only /work, /tmp, the home folder and mounts that end in :rw are writable.",
  ERR_PROXY_TUNNEL: "Only the granted hosts can be reached. Grant others with --allow-host or allow_hosts=.",
};

/** The text of each cell and program, by its name in stacks. */
export const sources = new Map<string, string>();
const hints = new WeakMap<object, string>();

export function withHint<T extends Error>(error: T, hint: string | undefined): T {
  if (hint) hints.set(error, hint);
  return error;
}

export function syntaxErrorAt(name: string, fault: unknown): unknown {
  const { message, loc } = fault as Error & { loc?: { line: number; column: number } };
  if (!loc) return fault;
  const error = new SyntaxError(message.replace(/ \(\d+:\d+\)$/, ""));
  error.stack = `${String(error)}\n    at ${name}:${String(loc.line)}:${String(loc.column + 1)}`;
  return error;
}

function hintOf(error: Error): string | undefined {
  const own = hints.get(error) ?? HINTS_BY_CODE[String((error as { code?: unknown }).code)];
  if (own === NO_NETWORK && process.env.HTTPS_PROXY) return HINTS_BY_CODE.ERR_PROXY_TUNNEL;
  return own ?? (error.cause instanceof Error && error.cause !== error ? hintOf(error.cause) : undefined);
}

function withoutOurFrames(text: string): string {
  return text.replace(/\n +at .*?( \{)?$/gm, (frame, brace: string | undefined) =>
    frame.includes(__dirname) || /[( ]node:|\(<anonymous>\)/.test(frame) ? (brace ?? "") : frame,
  );
}

function excerpt(trace: string): string {
  const [, name, line] = /^ +at (?:.*? \(|async )?(.+):(\d+):\d+\)?(?: \{)?$/m.exec(trace) ?? [];
  const text = name && sources.get(name)?.split("\n")[Number(line) - 1];
  return text && text.length <= LONGEST_EXCERPT ? `${name}:${line}\n${text.trimEnd()}\n\n` : "";
}

export function describeFailure(thrown: unknown): Failure {
  try {
    if (!(thrown instanceof Error)) {
      const shown = inspect(thrown);
      const message = typeof thrown === "string" ? thrown : shown;
      return { name: "Error", message, traceback: `Uncaught ${shown}\n`, hint: "" };
    }
    const trace = withoutOurFrames(inspect(thrown, { depth: 5 }));
    const given = thrown as { name: unknown; message: unknown };
    return {
      name: String(given.name === "Error" ? thrown.constructor.name || "Error" : given.name),
      message: String(given.message),
      traceback: `${excerpt(trace)}${trace}\n`,
      hint: hintOf(thrown) ?? "",
    };
  } catch {
    return { name: "Error", message: "", traceback: "Uncaught error that cannot be shown\n", hint: "" };
  }
}
