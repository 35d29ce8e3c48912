import { AbortError } from "../errors";
import { defineHidden } from "../lazy";

interface Options {
  signal?: AbortSignal;
  ref?: boolean;
}

type Timer = NodeJS.Timeout | NodeJS.Immediate;

function promised(
  start: (fire: () => void) => Timer,
  value: unknown,
  { signal, ref = true }: Options = {},
): Promise<unknown> {
  if (signal?.aborted) return Promise.reject(new AbortError(signal));
  return new Promise((resolve, reject) => {
    const abort = () => {
      timer[Symbol.dispose]();
      reject(new AbortError(signal ?? {}));
    };
    const timer = start(() => {
      signal?.removeEventListener("abort", abort);
      resolve(value);
    });
    if (!ref) timer.unref();
    signal?.addEventListener("abort", abort, { once: true });
  });
}

const sleep = (ms?: number, value?: unknown, options?: Options) =>
  promised((fire) => setTimeout(fire, ms), value, options);
const turn = (value?: unknown, options?: Options) => promised(setImmediate, value, options);

async function* interval(ms?: number, value?: unknown, options?: Options): AsyncGenerator {
  for (;;) yield await sleep(ms, value, options);
}

const promisified = Symbol.for("nodejs.util.promisify.custom");
defineHidden(setTimeout, { [promisified]: sleep });
defineHidden(setImmediate, { [promisified]: turn });

export default {
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval,
  clearImmediate,
  promises: {
    setTimeout: sleep,
    setImmediate: turn,
    setInterval: interval,
    scheduler: {
      wait: (ms: number, options?: Options) => sleep(ms, undefined, options),
      yield: () => turn(),
    },
  },
};
