// The host's tools, as global async functions.
import { withHint } from "../errors";
import { defineHidden } from "../lazy";
import { type Refusal, startCall } from "./calls";

interface ToolSpec {
  name: string;
  identifier: string;
  group?: string | null;
}

class ToolError extends Error {}
defineHidden(ToolError.prototype, { name: "ToolError" });
defineHidden(globalThis, { ToolError });

/** What the tools' globals have hidden, to be put back when the tools go. */
const shadowed = new Map<string, PropertyDescriptor | undefined>();
/** The promises of this cell's calls that nothing may have waited for, and each one's tool. */
const promises = new Map<Promise<unknown>, string>();
const PRUNE_EVERY = 1024;
let callCount = 0;

const awaitHint = (tool: string) =>
  `${tool}() is async and returns a promise: write \`await ${tool}(...)\`.`;

function prune(): void {
  for (const promise of promises.keys()) {
    if (native.promiseDetails(promise)[2]) promises.delete(promise);
  }
}

/** A hint, if a tool's promise was neither awaited nor given a handler since this was last asked. */
export function takeMissingAwait(): string | undefined {
  if (promises.size === 0) return undefined;
  prune();
  const [tool] = promises.values() as Iterable<string | undefined>;
  promises.clear();
  return tool && awaitHint(tool);
}

function makeTool(name: string, label: string): (...args: unknown[]) => Promise<unknown> {
  const misused = {
    configurable: true,
    value() {
      const error = new TypeError(
        `The promise of ${label}() was used as its result, without await`,
      );
      throw withHint(error, awaitHint(label));
    },
  };
  const guards = { [Symbol.toPrimitive]: misused, [Symbol.iterator]: misused, toJSON: misused };
  return (...args) => {
    // Made now, while the caller's lines are on the stack.
    const error = new ToolError();
    const promise = new Promise((resolve, reject) => {
      while (args.length > 0 && args.at(-1) === undefined) args.pop();
      startCall("tool", { name, args, kwargs: {} }, (ok, value) => {
        if (ok) {
          resolve(value);
          return;
        }
        const { message, hint } = value as Refusal;
        defineHidden(error, { message });
        reject(withHint(error, hint));
      });
    });
    if (++callCount % PRUNE_EVERY === 0) prune();
    promises.set(promise, label);
    return Object.defineProperties(promise, guards);
  };
}

export function setTools(specs: ToolSpec[]): void {
  for (const [name, descriptor] of shadowed) {
    if (descriptor) Reflect.defineProperty(globalThis, name, descriptor);
    else Reflect.deleteProperty(globalThis, name);
  }
  shadowed.clear();
  if (specs.length === 0) return;
  const tools = new Map<string, unknown>();
  const globals = new Map<string, object>();
  for (const { name, identifier, group } of specs) {
    const tool = makeTool(name, group ? `${group}.${identifier}` : identifier);
    Object.defineProperty(tool, "name", { value: identifier });
    tools.set(name, tool);
    if (group) globals.set(group, Object.assign(globals.get(group) ?? {}, { [identifier]: tool }));
    else globals.set(identifier, tool);
  }
  globals.set("tools", Object.fromEntries(tools));
  for (const [name, value] of globals) {
    shadowed.set(name, Object.getOwnPropertyDescriptor(globalThis, name));
    // A `var` or a function of an earlier cell can only be assigned to.
    if (!Reflect.defineProperty(globalThis, name, { value, writable: true, configurable: true })) {
      Reflect.set(globalThis, name, value);
    }
  }
}
