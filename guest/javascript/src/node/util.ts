import type { ParseArgsConfig } from "node:util";

import { type Callback, checkFunction, nodeError } from "../errors";
import { defineHidden, load } from "../lazy";
import { format, formatWithOptions, inspect, stripVTControlCharacters } from "./inspect";
import types from "./types";

const custom = Symbol.for("nodejs.util.promisify.custom");

function promisify(original: unknown): unknown {
  checkFunction(original, "original");
  if (custom in original) return original[custom];
  function promised(this: unknown, ...args: unknown[]) {
    return new Promise((resolve, reject) => {
      (original as Callback).call(this, ...args, (error: Error | null, value: unknown) => {
        if (error) reject(error);
        else resolve(value);
      });
    });
  }
  defineHidden(promised, { [custom]: promised, name: original.name });
  return promised;
}

function callbackify(original: (...args: unknown[]) => Promise<unknown>) {
  return function (this: unknown, ...args: unknown[]) {
    const callback = args.pop();
    checkFunction(callback, "last");
    original.apply(this, args).then(
      (value) => {
        process.nextTick(callback, null, value);
      },
      (error: unknown) => {
        process.nextTick(
          callback,
          error ??
            nodeError(Error, "ERR_FALSY_VALUE_REJECTION", "Promise was rejected with falsy value"),
        );
      },
    );
  };
}

function deprecate(original: Callback, message: string, code?: string) {
  let warned = false;
  return function (this: unknown, ...args: unknown[]) {
    if (!warned) process.emitWarning(message, "DeprecationWarning", code);
    warned = true;
    return original.apply(this, args);
  };
}

/** Standard output is no terminal, so text is styled only on request. */
function styleText(
  styles: string | string[],
  text: string,
  options?: { validateStream?: boolean },
): string {
  const forced = options?.validateStream === false || Boolean(process.env.FORCE_COLOR);
  return [styles].flat().reduceRight((inner, style) => {
    const codes = inspect.colors[style];
    if (codes) return forced ? `\x1b[${String(codes[0])}m${inner}\x1b[${String(codes[1])}m` : inner;
    if (style === "none") return inner;
    throw nodeError(
      TypeError,
      "ERR_INVALID_ARG_VALUE",
      `The argument 'format' is invalid. Received '${style}'`,
    );
  }, text);
}

function parseEnv(text: string): Record<string, string> {
  const entries = text.matchAll(
    /^\s*(?:export\s+)?([\w.-]+)[ \t]*=[ \t]*(?:(["'`])([^]*?)\2|([^#\r\n]*))/gm,
  );
  const valueOf = (entry: RegExpMatchArray) =>
    entry.at(4)?.trim() ?? (entry[2] === '"' ? entry[3].replaceAll("\\n", "\n") : entry[3]);
  return Object.fromEntries(
    [...entries].map((entry) => [entry[1], valueOf(entry)] as const).sort(),
  );
}

export default {
  format,
  formatWithOptions,
  inspect,
  stripVTControlCharacters,
  types,
  promisify: Object.assign(promisify, { custom }),
  callbackify,
  deprecate,
  styleText,
  parseEnv,
  TextEncoder,
  TextDecoder,
  isArray: Array.isArray,
  isDeepStrictEqual: (a: unknown, b: unknown) => load("node/assert").isDeepStrictEqual(a, b),
  parseArgs: (config?: ParseArgsConfig) => load("node/parse-args").parseArgs(config),
  toUSVString: (text: unknown) => String(text).toWellFormed(),
  debuglog: () => Object.assign(() => undefined, { enabled: false }),
  inherits(child: { prototype: object }, parent: { prototype: object }) {
    defineHidden(child, { super_: parent });
    Object.setPrototypeOf(child.prototype, parent.prototype);
  },
};
