// Errors as Node makes them, and the hints that say what to do when the sandbox is the cause.

export const JAIL_HINT = "The jail tier runs real Node: use --tier jail.";

const hints = new WeakMap<object, string>();

export function withHint<E extends object>(error: E, hint: string | null | undefined): E {
  if (hint) hints.set(error, hint);
  return error;
}

/** The hint of an error, or of one that led to it. */
export function hintOf(error: unknown, depth = 0): string | undefined {
  if (!(error instanceof Error) || depth > 8) return undefined;
  const first: unknown = error instanceof AggregateError ? error.errors[0] : undefined;
  return hints.get(error) ?? hintOf(error.cause ?? first, depth + 1);
}

export function nodeError(
  Type: new (message: string) => Error,
  code: string,
  message: string,
): Error {
  const error = new Type(message);
  error.stack = error.stack?.replace(error.name, `${error.name} [${code}]`);
  return Object.assign(error, { code });
}

/** For what Node has and this tier has not. */
export function unavailable(what: string): Error {
  const message = `${what} is not available in this sandbox`;
  return withHint(nodeError(Error, "ERR_FEATURE_UNAVAILABLE_ON_PLATFORM", message), JAIL_HINT);
}

/** Functions of these names that throw `unavailable`. */
export function unavailableFunctions(owner: string, names: string): Record<string, () => never> {
  const refuse = (name: string) =>
    function () {
      throw unavailable(`${owner}.${name}`);
    };
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, refuse(name)]));
}

function received(value: unknown): string {
  if (value === undefined || value === null) return String(value);
  if (typeof value === "function") return `function ${value.name}`;
  if (typeof value === "object") {
    return `an instance of ${(value.constructor as { name: string } | undefined)?.name ?? "Object"}`;
  }
  const text = (value as number).toString();
  return `type ${typeof value} (${typeof value === "string" ? `'${text}'` : text})`;
}

export function invalidType(name: string, expected: string, value: unknown): Error {
  const message = `The "${name}" argument must be ${expected}. Received ${received(value)}`;
  return nodeError(TypeError, "ERR_INVALID_ARG_TYPE", message);
}

export function outOfRange(name: string, range: string, value: unknown): Error {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${String(value)}`;
  return nodeError(RangeError, "ERR_OUT_OF_RANGE", message);
}

export type Callback = (...args: unknown[]) => unknown;

export function checkFunction(value: unknown, name: string): asserts value is Callback {
  if (typeof value !== "function") throw invalidType(name, "of type function", value);
}

export class AbortError extends Error {
  code = "ABORT_ERR";

  constructor(signal: { reason?: unknown }) {
    super("The operation was aborted", { cause: signal.reason });
    this.name = "AbortError";
  }
}
