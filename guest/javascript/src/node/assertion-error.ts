// AssertionError with the messages of today's Node, in place of the `assert` package's older ones.
import { diffArrays } from "diff/lib/diff/array.js";

import { sourceLine } from "../loader/sources";
import { inspect } from "./inspect";

interface Options {
  message?: unknown;
  actual?: unknown;
  expected?: unknown;
  operator?: string;
}

const HEADINGS: Record<string, string | undefined> = {
  deepStrictEqual: "Expected values to be strictly deep-equal:",
  partialDeepStrictEqual: "Expected values to be partially and strictly deep-equal:",
  strictEqual: "Expected values to be strictly equal:",
  notDeepStrictEqual: 'Expected "actual" not to be strictly deep-equal to:',
  notStrictEqual: 'Expected "actual" to be strictly unequal to:',
};
const SHORT_ENOUGH = 12;

const isObject = (value: unknown) => Object(value) === value;

function show(value: unknown): string {
  const plain =
    value instanceof Error
      ? Object.assign(Object.create(Object.getPrototypeOf(value) as object) as Error, value)
      : value;
  if (plain instanceof Error)
    Object.defineProperty(plain, "message", { value: (value as Error).message });
  return inspect(plain, {
    compact: false,
    customInspect: false,
    depth: 1000,
    maxArrayLength: null,
    sorted: true,
    getters: true,
  });
}

function oneLineDifference(actual: unknown, expected: unknown, a: string, b: string): string {
  const quotes = 2 * [actual, expected].filter((value) => typeof value === "string").length;
  if (a.length + b.length - quotes <= SHORT_ENOUGH && (actual !== 0 || expected !== 0))
    return `\n${a} !== ${b}\n`;
  const at = a.split("").findIndex((character, index) => character !== b[index]);
  const caret = a.length + b.length <= 80 && at >= 3 ? `\n${" ".repeat(at + 2)}^` : "";
  return `+ actual - expected\n\n+ ${a}\n- ${b}${caret}\n`;
}

function difference(actual: unknown, expected: unknown, operator: string): string {
  const [a, b] = [show(actual), show(expected)];
  const byReference = operator === "strictEqual" && isObject(actual) && isObject(expected);
  const heading = byReference
    ? 'Expected "actual" to be reference-equal to "expected":'
    : (HEADINGS[operator] ?? "");
  if (a === b) return `Values have same structure but are not reference-equal:\n\n${a}\n`;
  if (!(a + b).includes("\n") && !(isObject(actual) && isObject(expected))) {
    return `${heading}\n${oneLineDifference(actual, expected, a, b)}`;
  }
  const comparator = (x: string, y: string) => x.replace(/,$/, "") === y.replace(/,$/, "");
  const lines = diffArrays(a.split("\n"), b.split("\n"), { comparator }).flatMap(
    ({ added, removed, value }) =>
      value.map((line) => (removed ? "+ " : added ? "- " : "  ") + line),
  );
  return `${heading}\n+ actual - expected\n\n${lines.join("\n")}\n`;
}

/** The call of `assert` that the user wrote. */
function failedCall(): string | undefined {
  const [, file = "", line] =
    /^ {4}at (?:.*? \()?(.+):(\d+):\d+\)?$/m.exec(new Error().stack ?? "") ?? [];
  const text = /\b(assert(\.\w+)*|ok)\(.*/.exec(sourceLine(file, Number(line)).written)?.[0] ?? "";
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    if (text[at] === "(") depth++;
    else if (text[at] === ")" && --depth === 0) return text.slice(0, at + 1);
  }
  return undefined;
}

function describe({ actual, expected, operator = "" }: Options): string {
  const heading = HEADINGS[operator];
  if (heading && !operator.startsWith("not")) return difference(actual, expected, operator);
  const [a, b] = [show(actual), show(expected)];
  if (heading)
    return a.includes("\n")
      ? `${heading}\n\n${a}\n`
      : `${heading}${a.length > 5 ? "\n\n" : " "}${a}`;
  if (operator === "deepEqual")
    return `Expected values to be loosely deep-equal:\n\n${a}\n\nshould loosely deep-equal\n\n${b}`;
  if (operator === "notDeepEqual")
    return `Expected "actual" not to be loosely deep-equal to:\n\n${a}`;
  const call = operator === "==" && expected === true && failedCall();
  return call && !/equal\(/.test(call)
    ? `The expression evaluated to a falsy value:\n\n  ${call}\n`
    : `${a} ${operator} ${b}`;
}

export default class AssertionError extends Error {
  constructor(options: Options) {
    const generatedMessage = options.message === undefined || options.message === null;
    super(generatedMessage ? describe(options) : String(options.message));
    const { actual, expected, operator } = options;
    Object.defineProperty(this, "name", {
      value: "AssertionError",
      writable: true,
      configurable: true,
    });
    Object.assign(this, {
      generatedMessage,
      code: "ERR_ASSERTION",
      actual,
      expected,
      operator,
      diff: "simple",
    });
    this.stack = this.stack?.replace("AssertionError", "$& [ERR_ASSERTION]");
  }

  /** For `throws` and `rejects`. */
  static forWrongError(
    actual: unknown,
    expected: RegExp | { name: string; prototype?: unknown },
    message: unknown,
    operator: string,
  ): AssertionError {
    let text = `The validation function is expected to return "true". Received false\n\nCaught error:\n\n${String(actual)}`;
    if (expected instanceof RegExp) {
      text = `The input did not match the regular expression ${String(expected)}. Input:\n\n${inspect(String(actual))}\n`;
    } else if (expected.prototype instanceof Error && actual instanceof Error) {
      text = `The error is expected to be an instance of "${expected.name}". Received "${actual.constructor.name}"\n\nError message:\n\n${actual.message}`;
    }
    return new AssertionError({ actual, expected, operator, message: message ?? text });
  }

  override toString(): string {
    return `${this.name} [ERR_ASSERTION]: ${this.message}`;
  }
}
