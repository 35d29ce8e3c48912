// `structuredClone`.

type Seen = Map<unknown, unknown>;

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

function refuse(value: unknown): never {
  const what =
    typeof value === "object"
      ? `#<${value?.constructor.name ?? "Object"}>`
      : (value as symbol).toString();
  throw new DOMException(`${what} could not be cloned.`, "DataCloneError");
}

/** A copy without the values that the original holds. */
function shell(value: object, kind: string, seen: Seen): object {
  if (ArrayBuffer.isView(value)) {
    const View = Reflect.get(globalThis, kind) as new (
      buffer: unknown,
      offset: number,
      length: number,
    ) => object;
    return new View(
      clone(value.buffer, seen),
      value.byteOffset,
      "length" in value ? Number(value.length) : value.byteLength,
    );
  }
  switch (kind) {
    case "Object":
    case "Arguments":
      return {};
    case "Array":
      return [];
    case "Map":
      return new Map();
    case "Set":
      return new Set();
    case "Date":
      return new Date(value as Date);
    case "RegExp":
      return new RegExp(value as RegExp);
    case "ArrayBuffer":
      return (value as ArrayBuffer).slice(0);
    case "SharedArrayBuffer":
      return value;
    case "Boolean":
    case "Number":
    case "String":
    case "BigInt":
      return Object(value.valueOf()) as object;
    case "Error": {
      const { name, message, stack } = value as Error;
      const Type = ERRORS.find((type) => type.name === name) ?? Error;
      return Object.assign(new Type(message, "cause" in value ? { cause: undefined } : {}), {
        stack,
      });
    }
    default:
      return refuse(value);
  }
}

function clone(value: unknown, seen: Seen): unknown {
  if (typeof value === "function" || typeof value === "symbol") refuse(value);
  if (typeof value !== "object" || value === null) return value;
  if (seen.has(value)) return seen.get(value);
  const kind = native.classOf(value);
  const copy = shell(value, kind, seen);
  seen.set(value, copy);
  if (kind === "Object" || kind === "Array" || kind === "Arguments") {
    const [from, to] = [value, copy] as Record<string, unknown>[];
    for (const key of Object.keys(from)) {
      const item = clone(from[key], seen);
      if (key !== "__proto__") to[key] = item;
      else
        Object.defineProperty(to, key, {
          value: item,
          writable: true,
          enumerable: true,
          configurable: true,
        });
    }
    if (kind === "Array") to.length = from.length;
  } else if (copy instanceof Map) {
    for (const [key, item] of value as Seen) copy.set(clone(key, seen), clone(item, seen));
  } else if (copy instanceof Set) {
    for (const item of value as Set<unknown>) copy.add(clone(item, seen));
  } else if (copy instanceof Error && "cause" in value) {
    copy.cause = clone(value.cause, seen);
  }
  return copy;
}

export function structuredClone(value: unknown, options?: { transfer?: ArrayBuffer[] }): unknown {
  const copy = clone(value, new Map());
  for (const buffer of options?.transfer ?? []) native.detach(buffer);
  return copy;
}
