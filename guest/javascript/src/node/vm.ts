// `vm`, in the one realm that there is: a context is a scope whose variables are its properties.

const contexts = new WeakSet<object>();
/** What Node adds to the language, which a new context does not have. */
const isNodeGlobal = (name: string) =>
  /^(require|module|exports|__dirname|__filename|global)$/.test(name) ||
  (Object.getOwnPropertyDescriptor(native.globals, name)?.enumerable === true &&
    !/^(Intl|Atomics|console)$/.test(name));

const evaluateIn = native.compileScript(
  "(function () { with (arguments[0]) return eval(arguments[1]) })",
  "evalmachine.<anonymous>",
  false,
)() as (this: object, scope: object, code: string) => unknown;

export function createContext(context: object = {}): object {
  contexts.add(context);
  return context;
}

export const isContext = (value: object): boolean => contexts.has(value);

export function runInContext(code: string, context: object): unknown {
  const scope = new Proxy(context, {
    has: (_, name: string) =>
      name in context || (name !== "arguments" && (isNodeGlobal(name) || !(name in globalThis))),
    get: (_, name) =>
      name === Symbol.unscopables ? undefined : (Reflect.get(context, name) as unknown),
  });
  return evaluateIn.call(context, scope, code);
}

export const runInNewContext = (code: string, context?: object) =>
  runInContext(code, createContext(context));
export const runInThisContext = (code: string) =>
  native.compileScript(code, "evalmachine.<anonymous>", false)();

export class Script {
  readonly #code: string;
  readonly runInThisContext: () => unknown;

  constructor(code: string) {
    this.#code = code;
    this.runInThisContext = native.compileScript(code, "evalmachine.<anonymous>", false);
  }

  runInContext(context: object): unknown {
    return runInContext(this.#code, context);
  }

  runInNewContext(context?: object): unknown {
    return runInNewContext(this.#code, context);
  }
}
