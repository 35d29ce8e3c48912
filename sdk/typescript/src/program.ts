// Where the program `cloche` is on this machine, and what to do if it is nowhere.
import { createRequire } from "node:module";

const RUNTIME = `cloche-${process.platform}-${process.arch}`;

/** CLOCHE_PROGRAM, or else the program of this platform's optional dependency. */
export function findProgram(): string | undefined {
  try {
    return process.env.CLOCHE_PROGRAM || createRequire(import.meta.url).resolve(`${RUNTIME}/bin/cloche`);
  } catch {
    return undefined;
  }
}

export function cureForNoProgram(): string {
  const remote = "start `cloche serve` on Linux or in Cloche's container image, and pass `url` and `apiKey`";
  return ["cloche-linux-x64", "cloche-linux-arm64"].includes(RUNTIME)
    ? `install the package ${RUNTIME}, which needs glibc, or name its program in CLOCHE_PROGRAM; or ${remote}`
    : `on ${process.platform} ${process.arch} this package is only a client; ${remote}`;
}
