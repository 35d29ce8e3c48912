// What the engine asks when it meets an `import`.
import { ABSENT } from "../catalog";
import { isRequired, requireBuiltin, requireFile } from "./commonjs";
import { compileFile } from "./compile";
import { readText, resolve } from "./resolve";

const FOR_PACKAGES = "?for-packages";

export function resolveModule(specifier: string, parent: string): string {
  if (parent === "") return specifier;
  const from = parent.startsWith("/") ? parent : `${native.cwd()}/[eval]`;
  if (from.includes("/node_modules/") && ABSENT.includes(specifier.replace(/^node:/, ""))) {
    return resolve(specifier, from, false) + FOR_PACKAGES;
  }
  // A query makes a new instance of the same file.
  const [, wanted, query] = /^([^?]*)(.*)$/s.exec(specifier) ?? [];
  return resolve(wanted ?? "", from, false) + (query ?? "");
}

/** The value is the default export, and each of its properties is a named one. */
function exportValue(name: string, value: unknown, named: boolean): void {
  const keys = named && Object(value) === value ? Object.keys(value as object) : [];
  const pairs = keys
    .filter((key) => key !== "default")
    .flatMap((key): unknown[] => [key, Reflect.get(value as object, key)]);
  native.makeModule(name, ["default", value, ...pairs]);
}

export function loadModule(name: string): void {
  const file = name.replace(/\?.*/s, "");
  if (file.startsWith("node:")) {
    exportValue(name, requireBuiltin(file, name.endsWith(FOR_PACKAGES)), true);
  } else if (file.endsWith(".json") || isRequired(file)) {
    exportValue(name, requireFile(file, null), !file.endsWith(".json"));
  } else {
    const compiled = compileFile(name, readText(file), { typescript: /\.[mc]?ts$/.test(file) });
    if (compiled.format === "commonjs") exportValue(name, requireFile(file, null, compiled), true);
  }
}
