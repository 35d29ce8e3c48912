// The standard built-ins that are newer than the engine.
import "./to-string";
import "core-js/modules/es.symbol.async-dispose";
import "core-js/modules/es.symbol.dispose";
import "core-js/modules/es.suppressed-error.constructor";
import "core-js/modules/es.array.from-async";
import "core-js/modules/es.array-buffer.detached";
import "core-js/modules/es.async-disposable-stack.constructor";
import "core-js/modules/es.disposable-stack.constructor";
import "core-js/modules/es.iterator.constructor";
import "core-js/modules/es.iterator.dispose";
import "core-js/modules/es.iterator.drop";
import "core-js/modules/es.iterator.every";
import "core-js/modules/es.iterator.filter";
import "core-js/modules/es.iterator.find";
import "core-js/modules/es.iterator.flat-map";
import "core-js/modules/es.iterator.for-each";
import "core-js/modules/es.iterator.from";
import "core-js/modules/es.iterator.map";
import "core-js/modules/es.iterator.reduce";
import "core-js/modules/es.iterator.some";
import "core-js/modules/es.iterator.take";
import "core-js/modules/es.iterator.to-array";
import "core-js/modules/es.math.f16round";
import "core-js/modules/es.promise.try";
import "core-js/modules/es.regexp.escape";
import "core-js/modules/es.set.difference.v2";
import "core-js/modules/es.set.intersection.v2";
import "core-js/modules/es.set.is-disjoint-from.v2";
import "core-js/modules/es.set.is-subset-of.v2";
import "core-js/modules/es.set.is-superset-of.v2";
import "core-js/modules/es.set.symmetric-difference.v2";
import "core-js/modules/es.set.union.v2";

import { withHint } from "../errors";
import { defineHidden } from "../lazy";
import { toString } from "./to-string";

defineHidden(Function.prototype, { toString });
defineHidden(Error, { isError: (value: unknown) => native.classOf(value) === "Error" });
// The engine's own leaves a negative number negative.
const asUintN = (bits: number, value: bigint) => value & ((1n << BigInt(bits)) - 1n);
defineHidden(BigInt, { asUintN });

/** Scales, and sums with Kahan's correction, so that the last digit is V8's. */
function hypot(...values: number[]): number {
  const sizes = values.map(Math.abs);
  const largest = sizes.includes(Infinity) ? Infinity : Math.max(0, ...sizes);
  if (largest === 0 || largest === Infinity) return largest;
  let [sum, lost] = [0, 0];
  for (const size of sizes) {
    const term = (size / largest) * (size / largest) - lost;
    lost = sum + term - sum - term;
    sum += term;
  }
  return Math.sqrt(sum) * largest;
}
defineHidden(Math, { hypot });

// A package's own copy of core-js must not share state with this one.
Reflect.deleteProperty(globalThis, "__core-js_shared__");

function transfer(this: ArrayBuffer, length = this.byteLength): ArrayBuffer {
  const moved = new Uint8Array(length);
  moved.set(new Uint8Array(this, 0, Math.min(moved.length, this.byteLength)));
  native.detach(this);
  return moved.buffer;
}
defineHidden(ArrayBuffer.prototype, { transfer, transferToFixedLength: transfer });

// No buffer can be resized, and packages ask.
Object.defineProperty(ArrayBuffer.prototype, "resizable", { get: () => false, configurable: true });
Object.defineProperty(SharedArrayBuffer.prototype, "growable", {
  get: () => false,
  configurable: true,
});

// The engine keeps no last match, and `undefined` would pass for a group that matched nothing.
for (const name of "$1 $2 $3 $4 $5 $6 $7 $8 $9 lastMatch leftContext rightContext".split(" ")) {
  const get = () => {
    const error = new Error(`RegExp.${name} is not available in this sandbox`);
    throw withHint(error, "Take the groups from the result of exec() or match().");
  };
  Object.defineProperty(RegExp, name, { get, configurable: true });
}
