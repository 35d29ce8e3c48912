// Compiles a file as CommonJS or as an ES module, deciding as Node does.
import { nodeError } from "../errors";
import path from "../node/path";
import { packageOf, resolve } from "./resolve";
import { rememberSource } from "./sources";
import { lowerSyntax, stripTypes } from "./typescript";

export type Compiled =
  | { format: "commonjs"; body: (...parameters: unknown[]) => unknown }
  | { format: "module"; run: () => Promise<void> };

const WRAPPER = "(function (exports, require, module, __filename, __dirname) {";
const MODULE_SYNTAX =
  /^\s*(import\s*[\w{*"']|export\s)|\bimport\.meta\b|\bawait\b|\b(const|let|class)\s+(require|module|exports|__dirname|__filename)\b/m;

/** The ES modules that the engine has, or is still loading the imports of. */
const esModules = new Map<string, "loading" | "loaded">();

export function isEsModule(file: string): boolean {
  if (esModules.get(file) === "loading") {
    throw nodeError(
      Error,
      "ERR_REQUIRE_CYCLE_MODULE",
      `Cannot require() ES Module ${file} in a cycle.`,
    );
  }
  return esModules.has(file);
}

export const fileUrl = (file: string): string =>
  `file://${encodeURI(file).replace(/[?#]/g, encodeURIComponent)}`;

export function importMeta(filename: string, main: boolean): object {
  return {
    dirname: path.dirname(filename),
    filename,
    main,
    resolve(specifier: string) {
      if (specifier.startsWith(".")) return new URL(specifier, fileUrl(filename)).href;
      const found = resolve(specifier, filename, false);
      return found.startsWith("node:") ? found : fileUrl(found);
    },
    url: fileUrl(filename),
  };
}

function asModule(file: string, written: string, code: string, main: boolean): Compiled {
  rememberSource(file, written, code);
  esModules.set(file, "loading");
  try {
    const [meta, run] = native.compileModule(code, file);
    Object.assign(meta, importMeta(file, main));
    esModules.set(file, "loaded");
    return { format: "module", run };
  } catch (error) {
    esModules.delete(file);
    throw error;
  }
}

function detect(file: string, written: string, code: string, main: boolean): Compiled {
  const declared =
    /\.m[jt]s$/.test(file) || (!/\.c[jt]s$/.test(file) && packageOf(file)?.[0].type === "module");
  if (declared) return asModule(file, written, code, main);
  const wrapped = `${WRAPPER}${code}\n})`;
  rememberSource(file, written, wrapped);
  try {
    return {
      format: "commonjs",
      body: native.compileScript(wrapped, file, false)() as () => unknown,
    };
  } catch (error) {
    if (!MODULE_SYNTAX.test(code)) {
      // Without the wrapper, the error cannot point into it.
      rememberSource(file, written, code);
      native.compileScript(code, file, false);
      throw error;
    }
  }
  return asModule(file, written, code, main);
}

export function compileFile(
  file: string,
  text: string,
  { main = false, typescript = false } = {},
): Compiled {
  const written = text.replace(/^\uFEFF/, "");
  let code = written.replace(/^#!/, "//");
  if (typescript || /\.[mc]?ts$/.test(file)) {
    rememberSource(file, written, written);
    code = stripTypes(code, file, false);
  }
  try {
    return detect(file, written, code, main);
  } catch (error) {
    const lowered = error instanceof SyntaxError && lowerSyntax(code, file);
    if (!lowered) throw error;
    return detect(file, written, lowered, main);
  }
}

/** Stops counting on modules whose loading an interrupt cut short. */
export function forgetLoadingModules(): void {
  for (const [file, state] of esModules) if (state === "loading") esModules.delete(file);
}
