import { readFileSync, writeFileSync, type PathLike } from "node:fs";
import type { Readable } from "node:stream";

type Result<T, E = Error> = { ok: true; value: T } | { ok: false; error: E };
declare const DEBUG: boolean | undefined;

function parse(text: string): Result<unknown>;
function parse<T>(text: string, guard: (v: unknown) => v is T): Result<T>;
function parse<T>(text: string, guard?: (v: unknown) => v is T): Result<T> {
  try {
    const value = JSON.parse(text) as T;
    return !guard || guard(value) ? { ok: true, value } : { ok: false, error: new TypeError("wrong shape") };
  } catch (error: unknown) {
    return { ok: false, error: error as Error };
  }
}
const first = <T,>(items: readonly T[]): T | undefined => items[0];
const file: PathLike = "data.json";
writeFileSync(file, "[3, 4]");
const result = parse<number[]>(readFileSync(file, "utf8"), Array.isArray);
console.log(result.ok && first(result.value), typeof DEBUG);
export {};
