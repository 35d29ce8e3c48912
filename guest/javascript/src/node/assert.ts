import assert from "npm:assert";
import { isDeepStrictEqual } from "npm:assert/build/internal/util/comparisons";

import AssertionError from "./assertion-error";

function contains(actual: unknown, expected: unknown): boolean {
  const kind = native.classOf(expected);
  if (kind !== native.classOf(actual)) return false;
  if (kind === "Object") {
    return Object.entries(expected as object).every(
      ([key, value]) =>
        key in (actual as object) && contains(Reflect.get(actual as object, key), value),
    );
  }
  if (kind !== "Array" && kind !== "Set" && kind !== "Map")
    return isDeepStrictEqual(actual, expected);
  let rest = [...(actual as Iterable<unknown>)];
  return [...(expected as Iterable<unknown>)].every((wanted) => {
    const at = rest.findIndex((item) => contains(item, wanted));
    rest = kind === "Array" ? rest.slice(at + 1) : rest.toSpliced(at, 1);
    return at >= 0;
  });
}

function partialDeepStrictEqual(actual: unknown, expected: unknown, message?: string): void {
  if (!contains(actual, expected)) {
    throw new AssertionError({ actual, expected, message, operator: "partialDeepStrictEqual" });
  }
}

Object.assign(assert, { partialDeepStrictEqual });
Object.assign(assert.strict, { partialDeepStrictEqual });

export { isDeepStrictEqual };
export default assert;
