// Names in the file system: folders, links, and whole trees.
import { nodeError } from "../../errors";
import path from "../path";
import { attempt, onPath, pathOf, systemError } from "./errors";
import { copyFileSync } from "./files";
import { Dirent, modeOf, mustStat, statOrNull } from "./stats";

const MAX_LINKS = 40;

export function mkdirSync(
  target: unknown,
  options?: { recursive?: boolean; mode?: number } | number,
): string | undefined {
  const { recursive = false, mode = 0o777 } =
    typeof options === "number" ? { mode: options } : (options ?? {});
  return onPath("mkdir", target, (name) => {
    const make = (folder: string): string | undefined => {
      if (recursive && statOrNull(folder)?.isDirectory()) return undefined;
      const parent = path.dirname(folder);
      const first = recursive && !statOrNull(parent) ? make(parent) : undefined;
      native.mkdir(folder, modeOf(mode));
      return first ?? folder;
    };
    const first = make(recursive && name ? path.normalize(name) : name);
    return recursive && first ? path.resolve(first) : undefined;
  });
}

export function mkdtempSync(prefix: unknown): string {
  const random = new Uint8Array(6);
  native.fillRandom(random);
  const folder = pathOf(prefix) + Array.from(random, (byte) => (byte % 36).toString(36)).join("");
  attempt("mkdtemp", [folder], () => {
    native.mkdir(folder, 0o700);
  });
  return folder;
}

const namesIn = (folder: string) =>
  attempt("scandir", [folder], () => native.scandir(folder))
    .filter((name) => name !== "." && name !== "..")
    .sort();

export function readdirSync(
  target: unknown,
  options?: { withFileTypes?: boolean; recursive?: boolean } | null,
): string[] | Dirent[] {
  const root = pathOf(target);
  if (!options?.withFileTypes && !options?.recursive) return namesIn(root);
  const entries: Dirent[] = [];
  const folders = [root];
  for (const folder of folders) {
    for (const name of namesIn(folder)) {
      const entry = new Dirent(name, folder, statOrNull(`${folder}/${name}`, "lstat")?.mode ?? 0);
      entries.push(entry);
      if (options.recursive && entry.isDirectory()) folders.push(path.join(folder, name));
    }
  }
  return options.withFileTypes
    ? entries
    : entries.map((entry) => path.relative(root, path.join(entry.parentPath, entry.name)));
}

export function opendirSync(target: unknown, options?: { recursive?: boolean }) {
  const entries = (readdirSync(target, { ...options, withFileTypes: true }) as Dirent[]).reverse();
  const readSync = () => entries.pop() ?? null;
  const closeSync = () => void entries.splice(0);
  return {
    path: pathOf(target),
    readSync,
    closeSync,
    read: () => Promise.resolve(readSync()),
    close: () => Promise.resolve().then(closeSync),
    async *[Symbol.asyncIterator]() {
      for (let entry = await this.read(); entry; entry = await this.read()) yield entry;
    },
  };
}

export function unlinkSync(target: unknown): void {
  onPath("unlink", target, (name) => {
    native.unlink(name);
  });
}

export function rmdirSync(target: unknown, options?: { recursive?: boolean }): void {
  if (options?.recursive) rmSync(target, options);
  else
    onPath("rmdir", target, (name) => {
      native.rmdir(name);
    });
}

export function rmSync(target: unknown, options?: { recursive?: boolean; force?: boolean }): void {
  const name = pathOf(target);
  if (options?.force && !statOrNull(name, "lstat")) return;
  if (!mustStat(name, "lstat").isDirectory()) {
    unlinkSync(name);
    return;
  }
  if (!options?.recursive) throw nodeError(Error, "ERR_FS_EISDIR", `Path is a directory: ${name}`);
  for (const child of namesIn(name)) rmSync(`${name}/${child}`, options);
  rmdirSync(name);
}

function onTwoPaths(call: "rename" | "link" | "symlink") {
  return (from: unknown, to: unknown): void => {
    const paths: [string, string] = [pathOf(from), pathOf(to)];
    attempt(call, paths, () => {
      native[call](...paths);
    });
  };
}

export const renameSync = onTwoPaths("rename");
export const linkSync = onTwoPaths("link");
export const symlinkSync = onTwoPaths("symlink");
export const readlinkSync = (target: unknown): string =>
  onPath("readlink", target, (name) => native.readlink(name));

export function realpathSync(target: unknown): string {
  const parts = path.resolve(pathOf(target)).split("/");
  let real = "/";
  let links = 0;
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    const next = path.join(real, part);
    if (!mustStat(next, "lstat").isSymbolicLink()) {
      real = next;
      continue;
    }
    if (++links > MAX_LINKS) throw systemError("ELOOP", "realpath", [pathOf(target)]);
    const link = readlinkSync(next);
    if (link.startsWith("/")) real = "/";
    parts.unshift(...link.split("/"));
  }
  return real;
}

interface CopyOptions {
  recursive?: boolean;
  force?: boolean;
  errorOnExist?: boolean;
  filter?: (from: string, to: string) => boolean;
}

export function cpSync(source: unknown, target: unknown, options: CopyOptions = {}): void {
  const [from, to] = [pathOf(source), pathOf(target)];
  if (options.filter && !options.filter(from, to)) return;
  const stats = mustStat(from, "lstat");
  if (stats.isDirectory()) {
    if (!options.recursive)
      throw nodeError(
        Error,
        "ERR_FS_EISDIR",
        `Recursive option not enabled, cannot copy a directory: ${from}`,
      );
    if (`${path.resolve(to)}/`.startsWith(`${path.resolve(from)}/`)) {
      throw nodeError(
        Error,
        "ERR_FS_CP_EINVAL",
        `Cannot copy ${from} to a subdirectory of self ${to}`,
      );
    }
    mkdirSync(to, { recursive: true });
    for (const name of namesIn(from)) cpSync(path.join(from, name), path.join(to, name), options);
  } else if (options.force === false && statOrNull(to)) {
    if (options.errorOnExist) throw systemError("EEXIST", "cp", [to]);
  } else {
    mkdirSync(path.dirname(to), { recursive: true });
    if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
    else copyFileSync(from, to);
  }
}
