// Completes a name or a dotted path, without calling anything of the user's but a constant's getter.

const TRAILING_PATH = /(?:[\p{ID_Continue}$]+\??\.)*[\p{ID_Continue}$]*$/u;
const IDENTIFIER = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u;
/** No path is longer, and the pattern above would be slow on a long line. */
const LONGEST_PATH = 500;

function chainOf(value: unknown): object[] {
  const chain: object[] = [];
  let object = value === undefined || value === null ? null : (Object(value) as object | null);
  for (; object; object = Reflect.getPrototypeOf(object)) chain.push(object);
  return chain;
}

function member(owner: unknown, name: string): unknown {
  if (owner === globalThis) return Reflect.get(globalThis, name);
  return chainOf(owner)
    .map((object) => Object.getOwnPropertyDescriptor(object, name))
    .find(Boolean)?.value;
}

/** Positions count code points. */
export function complete({ code, cursor }: { code: string; cursor: number }): object {
  const before = Array.from(code).slice(0, cursor);
  const path = (TRAILING_PATH.exec(before.slice(-LONGEST_PATH).join(""))?.[0] ?? "").split(/\??\./);
  const typed = path.pop() ?? "";
  const names = chainOf(path.reduce(member, globalThis)).flatMap((object) => Object.getOwnPropertyNames(object));
  const matches = names.filter((name) => name.startsWith(typed) && IDENTIFIER.test(name) && !name.startsWith("__"));
  return { matches: [...new Set(matches)].sort(), start: before.length - Array.from(typed).length, end: before.length };
}
