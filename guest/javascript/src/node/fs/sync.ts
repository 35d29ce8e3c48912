// Every operation of `fs`, by the name that its asynchronous forms have.
import { AbortError, type Callback } from "../../errors";
import { afterIo } from "../../host/loop";
import { load } from "../../lazy";
import * as files from "./files";
import * as folders from "./folders";
import type { GlobOptions } from "./glob";
import * as stats from "./stats";

/** Files are written through, so there is only the descriptor to check. */
const flush = (fd: number) => void stats.fstatSync(fd);

const all = {
  ...files,
  ...folders,
  ...stats,
  ftruncateSync: files.truncateSync,
  fsyncSync: flush,
  fdatasyncSync: flush,
  globSync: (patterns: string, options?: GlobOptions) =>
    load("node/fs/glob").globSync(patterns, options),
};

export const operations = Object.fromEntries(
  Object.entries(all).flatMap(([name, value]) =>
    name.endsWith("Sync") ? [[name.slice(0, -4), value]] : [],
  ),
) as Record<string, Callback>;

/** Runs an operation now, and calls back as Node would: later, and with the error first. */
export function runAsync(
  operation: Callback,
  args: unknown[],
  callback: (error: Error | null, result?: unknown) => void,
): void {
  try {
    const signal = (args.at(-1) as { signal?: AbortSignal } | undefined)?.signal;
    if (signal?.aborted) throw new AbortError(signal);
    const result = operation(...args);
    afterIo(() => {
      callback(null, result);
    });
  } catch (error) {
    afterIo(() => {
      callback(error as Error);
    });
  }
}
