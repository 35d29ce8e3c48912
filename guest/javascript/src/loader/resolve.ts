// Finds what a specifier names, by Node's rules. `import` is as lenient as `require` about
// extensions and folders, and both find TypeScript files.
import {
  exports as resolveExports,
  imports as resolveImports,
  type Package,
} from "resolve.exports";

import { ABSENT, BUILTINS } from "../catalog";
import { nodeError, withHint } from "../errors";
import { readFileSync } from "../node/fs/files";
import { realpathSync } from "../node/fs/folders";
import { statOrNull } from "../node/fs/stats";
import path from "../node/path";

const EXTENSIONS = [".js", ".json", ".ts", ".mjs", ".cjs", ".mts", ".cts"];
const PACKAGE_HINT =
  "No npm package is installed here. Mount a folder that holds node_modules (--mount), " +
  "or use --tier jail.";

type Manifest = Package & { type?: string };

export const readText = (file: string): string => readFileSync(file, "utf8") as string;

export function readJson(file: string): unknown {
  const text = readText(file).replace(/^\uFEFF/, "");
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new SyntaxError(`${file}: ${(error as Error).message}`, { cause: error });
  }
}

/** Installed packages do not change while a session runs; the user's own files may. */
const installed = new Map<string, Manifest | undefined>();

/** `exists` says that the folder does, so that it is no package yet to be installed. */
function manifestIn(folder: string, exists = false): Manifest | undefined {
  if (installed.has(folder)) return installed.get(folder);
  const file = path.join(folder, "package.json");
  const manifest = statOrNull(file)?.isFile() ? (readJson(file) as Manifest) : undefined;
  if ((manifest ?? exists) && folder.includes("/node_modules/")) installed.set(folder, manifest);
  return manifest;
}

function* upFrom(folder: string): Generator<string> {
  for (let at = folder; ; at = path.dirname(at)) {
    yield at;
    if (at === "/") return;
  }
}

/** The nearest package.json, and its folder. */
export function packageOf(file: string): [Manifest, string] | undefined {
  for (const folder of upFrom(path.dirname(file))) {
    const manifest = manifestIn(folder, true);
    if (manifest) return [manifest, folder];
  }
  return undefined;
}

function asFile(base: string): string | undefined {
  const candidates = [
    base,
    ...EXTENSIONS.map((end) => base + end),
    base.replace(/(\.[mc]?)js$/, "$1ts"),
  ];
  return candidates.find((file) => statOrNull(file)?.isFile());
}

function asFileOrFolder(base: string): string | undefined {
  const file = base.endsWith("/") ? undefined : asFile(base);
  if (file) return file;
  const main = path.join(base, manifestIn(base)?.main ?? "index");
  return asFile(main) ?? asFile(path.join(main, "index")) ?? asFile(path.join(base, "index"));
}

function mapped(
  find: typeof resolveExports | typeof resolveImports,
  manifest: Manifest,
  entry: string,
  require: boolean,
) {
  try {
    return (find(manifest, entry, { require, conditions: ["module-sync"] }) ?? []).at(0);
  } catch {
    return undefined;
  }
}

function exported(manifest: Manifest, folder: string, subpath: string, require: boolean) {
  const target =
    mapped(resolveExports, manifest, `.${subpath}`, require) ??
    mapped(resolveExports, manifest, `.${subpath}`, !require);
  if (target) return asFile(path.join(folder, target));
  const message = `Package subpath '.${subpath}' is not defined by "exports" in ${folder}/package.json`;
  throw nodeError(Error, "ERR_PACKAGE_PATH_NOT_EXPORTED", message);
}

function inPackages(specifier: string, parent: string, require: boolean): string | undefined {
  const [, name = "", subpath = ""] = /^((?:@[^/]+\/)?[^/]+)(.*)$/.exec(specifier) ?? [];
  for (const above of upFrom(path.dirname(parent))) {
    const folder = path.join(above, "node_modules", name);
    const manifest = manifestIn(folder);
    const file = manifest?.exports
      ? exported(manifest, folder, subpath, require)
      : asFileOrFolder(folder + subpath);
    if (file) return realpathSync(file);
  }
  const own = packageOf(parent);
  return own?.[0].name === name && own[0].exports ? exported(...own, subpath, require) : undefined;
}

function inImports(specifier: string, parent: string, require: boolean): string | undefined {
  const own = packageOf(parent);
  const target = own && mapped(resolveImports, own[0], specifier, require);
  return target && resolve(target, path.join(own[1], "package.json"), require);
}

export function isBuiltin(specifier: string): boolean {
  const name = specifier.replace(/^node:/, "");
  const needsPrefix = name === "test" || name === "sqlite";
  return (
    (Object.hasOwn(BUILTINS, name) || ABSENT.includes(name)) && (!needsPrefix || name !== specifier)
  );
}

function notFound(specifier: string, parent: string, require: boolean, bare: boolean): Error {
  const hint = bare
    ? PACKAGE_HINT
    : "Only the files of the sandbox and of its mounts (--mount) can be loaded.";
  if (require) {
    const error = new Error(`Cannot find module '${specifier}'\nRequire stack:\n- ${parent}`);
    return withHint(
      Object.assign(error, { code: "MODULE_NOT_FOUND", requireStack: [parent] }),
      hint,
    );
  }
  const what = bare
    ? `package '${specifier}'`
    : `module '${path.resolve(path.dirname(parent), specifier)}'`;
  return withHint(
    nodeError(Error, "ERR_MODULE_NOT_FOUND", `Cannot find ${what} imported from ${parent}`),
    hint,
  );
}

/** An absolute path, or `node:` and a name. */
export function resolve(specifier: string, parent: string, require: boolean): string {
  if (isBuiltin(specifier)) return specifier.replace(/^(node:)?/, "node:");
  if (specifier.startsWith("node:")) {
    throw nodeError(Error, "ERR_UNKNOWN_BUILTIN_MODULE", `No such built-in module: ${specifier}`);
  }
  const wanted = specifier.startsWith("file:")
    ? decodeURIComponent(new URL(specifier).pathname)
    : specifier;
  const bare = !/^(\.\.?(\/|$)|\/)/.test(wanted);
  let file;
  if (!bare)
    file = asFileOrFolder(
      wanted.startsWith("/") ? path.normalize(wanted) : path.join(path.dirname(parent), wanted),
    );
  else file = (wanted.startsWith("#") ? inImports : inPackages)(wanted, parent, require);
  if (!file) throw notFound(specifier, parent, require, bare);
  return file;
}
