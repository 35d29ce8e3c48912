// The entries of a session's history, which docs/reference/history.md describes.
import { camelCased } from "./params.js";
import type { FileChange, Language, Status } from "./types.js";

interface Entry {
  /** It grows from each entry to the next, though not always by one. */
  number: number;
  /** When it began, as RFC 3339 has it, in UTC. */
  time: string;
  /** True if some of it was too large to keep. */
  truncated?: boolean;
}

interface Ended {
  wallMs?: number;
  error?: { name: string; message: string; traceback?: string } | null;
}

interface Called {
  tool: string;
  arguments: Record<string, unknown>;
  /** The exact arguments, where JSON cannot hold them. */
  argumentsText?: string;
}

/** A cell, a command, a process, or what a cell did after a pause. One that has not ended has no outcome. */
export interface CallEntry extends Entry, Ended {
  kind: "cell" | "command" | "process" | "resume";
  status: Status | "unfinished" | "failed";
  language?: Language;
  code?: string;
  inputs?: Record<string, unknown>;
  stdout?: string;
  stderr?: string;
  text?: string | null;
  displays?: Record<string, unknown>[];
  exitCode?: number;
  state?: "kept" | "rolled_back" | "lost";
  pending?: Called & { id: string; others: number };
  files?: FileChange[];
  writes?: string[];
  cpuMs?: number;
}

interface Request extends Entry, Ended {
  /** The number of the entry of the call that made it. A native guest's HTTP request has none. */
  within?: number;
  status: "ok" | "error" | "sent" | "unfinished";
}

export interface ToolEntry extends Request, Called {
  kind: "tool";
  result?: unknown;
  resultText?: string;
}

export interface HttpEntry extends Request {
  kind: "http";
  method: string;
  url: string;
  statusCode?: number;
}

export interface ApprovalEntry extends Entry, Partial<Called> {
  kind: "approval";
  call: string | null;
  approved: boolean;
  by: string | null;
  through: string;
  reason: string;
}

export type HistoryEntry =
  | CallEntry
  | ToolEntry
  | HttpEntry
  | ApprovalEntry
  | (Entry & { kind: "gap"; records: number });

export function toHistoryEntry(entry: { files?: object[]; pending?: object }): HistoryEntry {
  const { files, pending } = entry;
  const inner = { files: files?.map(camelCased), pending: pending && camelCased(pending) };
  return camelCased({ ...entry, ...inner }) as unknown as HistoryEntry;
}
