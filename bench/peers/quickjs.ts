// Prints the seconds that a fresh, bare sandbox takes for `1+1`, by the method of bench/timing.py.
import { getQuickJS } from "quickjs-emscripten";

const BATCH = 200;
const BATCHES = 15;
const quickjs = await getQuickJS();

function timeBatch(): number {
  const start = performance.now();
  for (let i = 0; i < BATCH; i++) {
    // This makes a runtime and a context, and disposes of them.
    if (quickjs.evalCode("1+1") !== 2) throw new Error("1+1 is not 2");
  }
  return (performance.now() - start) / 1000 / BATCH;
}

// V8 compiles wasm in tiers, so it needs longer to reach its best.
Array.from({ length: BATCHES }, timeBatch);
const times = Array.from({ length: BATCHES }, timeBatch).sort((a, b) => a - b);
console.log(times[BATCHES >> 1]);
