// Hashes and ciphers are streams, but are seldom used as such, and a stream is slow to construct.
import { Transform } from "node:stream";

/** A Transform that is constructed when its state is first needed. */
export const LazyTransform = function () {} as unknown as typeof Transform;
Object.setPrototypeOf(LazyTransform.prototype, Transform.prototype);

for (const key of ["_readableState", "_writableState"]) {
  Object.defineProperty(LazyTransform.prototype, key, {
    get(this: Transform): unknown {
      Reflect.apply(Transform, this, []);
      return Reflect.get(this, key);
    },
    set(this: Transform, value: unknown) {
      Object.defineProperty(this, key, { value, writable: true, configurable: true });
    },
  });
}
