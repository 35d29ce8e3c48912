// Random numbers that the copies of a restored machine do not share.
import { closeSync, openSync, readSync } from "node:fs";
import { join } from "node:path";

import { process } from "./process";

const RTLD_NOW = 2;
/** How many of each Node makes ahead of time. */
const CACHED_UUIDS = 128;
const CACHED_INTEGERS = 1024;

// V8's generator cannot be reseeded, and libraries keep `Math.random` in variables of their own.
// So it is replaced from the start, by a function whose source can change.
let source = Math.random;
Math.random = {
  random() {
    return source();
  },
}.random;

/** Chris Doty-Humphrey's sfc32, seeded by the kernel. */
function freshSource(): () => number {
  const seed = new Int32Array(4);
  const file = openSync("/dev/urandom", "r");
  readSync(file, seed);
  closeSync(file);
  let [a = 0, b = 0, c = 0, counter = 0] = seed;
  function next(): number {
    const result = (a + b + counter) | 0;
    counter = (counter + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + result) | 0;
    return result;
  }
  return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
}

export function reseed(): void {
  source = freshSource();
  process.dlopen({ exports: {} }, join(__dirname, "reseed.node"), RTLD_NOW);
  const { moduleLoadList } = process as unknown as { moduleLoadList: string[] };
  if (moduleLoadList.includes("NativeModule internal/crypto/random")) {
    const crypto = module.require("node:crypto") as typeof import("node:crypto");
    for (let count = 0; count < CACHED_UUIDS; count++) crypto.randomUUID();
    for (let count = 0; count < CACHED_INTEGERS; count++) crypto.randomInt(2);
  }
}
