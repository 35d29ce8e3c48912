// Completes a name or a dotted path. It calls nothing that the user wrote, not even a getter.

const KEYWORDS =
  `async await break case catch class const continue default delete else export extends
  false finally for function import instanceof let new null return static super switch this throw
  true try typeof var void while yield`.split(/\s+/);

const NAME = /^[\p{ID_Start}$_][\p{ID_Continue}$]*$/u;

function* prototypes(value: unknown): Generator<object> {
  if (value === undefined || value === null) return;
  let object = Object(value) as object | null;
  for (; object && !native.proxyDetails(object); object = Reflect.getPrototypeOf(object))
    yield object;
}

function peek(value: unknown, key: string): unknown {
  for (const object of prototypes(value)) {
    const found = Object.getOwnPropertyDescriptor(object, key);
    if (found) return found.value;
  }
  return undefined;
}

function globalNamed(name: string): unknown {
  if (native.globalLexicalNames().includes(name)) return native.compileScript(name, "", false)();
  return (
    peek(globalThis, name) ??
    (Object.hasOwn(native.globals, name) ? native.globals[name] : undefined)
  );
}

function namesOf(value: unknown): PropertyKey[] {
  return [...prototypes(value)].flatMap((object) => native.nonIndexKeys(object, true));
}

/** Positions count code points. */
export function complete({ code, cursor }: { code: string; cursor: number }) {
  const before = Array.from(code).slice(0, cursor);
  let from = before.length;
  while (from > 0 && /[\p{ID_Continue}$.?]/u.test(before[from - 1])) from--;
  const path = before
    .slice(from)
    .join("")
    .replace(/^.*(\.\.\.|\?(?!\.))/, "")
    .split(/\??\./);
  const prefix = path.pop() ?? "";
  const names =
    path.length > 0
      ? namesOf(path.slice(1).reduce(peek, globalNamed(path[0])))
      : [...namesOf(globalThis), ...native.globalLexicalNames(), ...KEYWORDS];
  const fits = (name: PropertyKey) =>
    typeof name === "string" &&
    name.startsWith(prefix) &&
    NAME.test(name) &&
    (prefix !== "" || !name.startsWith("__"));
  return {
    matches: [...new Set(names.filter(fits))].sort(),
    start: before.length - Array.from(prefix).length,
    end: before.length,
  };
}
