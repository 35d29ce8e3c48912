import picomatch from "picomatch";

import path from "../path";
import { pathOf } from "./errors";
import { readdirSync } from "./folders";
import { statOrNull } from "./stats";

export interface GlobOptions {
  cwd?: unknown;
  exclude?: string[] | ((name: string) => boolean);
}

export const matches = (file: string, pattern: string): boolean => picomatch(pattern)(file);

function expand(pattern: string, { cwd = ".", exclude = [] }: GlobOptions): string[] {
  // The part before the first wildcard is the only folder that must be walked.
  const base = /^[^*?[{(!]*\//.exec(pattern)?.[0] ?? "";
  const folder = path.resolve(pathOf(cwd), base);
  if (!statOrNull(folder)?.isDirectory()) return [];
  const rest = pattern.slice(base.length);
  const names = readdirSync(folder, { recursive: /\/|\*\*/.test(rest) }) as string[];
  const [wanted, excluded] = [
    picomatch(rest),
    Array.isArray(exclude) ? picomatch(exclude) : exclude,
  ];
  return names
    .filter((name) => wanted(name))
    .map((name) => path.join(base, name))
    .filter((name) => !excluded(name));
}

export function globSync(patterns: string | string[], options: GlobOptions = {}): string[] {
  return [...new Set([patterns].flat().flatMap((pattern) => expand(pattern, options)))];
}
