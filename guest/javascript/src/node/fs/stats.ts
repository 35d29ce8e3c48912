// What is known of a file.
import { defineHidden } from "../../lazy";
import { attempt, onPath, pathOf } from "./errors";

export const constants = {
  F_OK: 0,
  R_OK: 4,
  W_OK: 2,
  X_OK: 1,
  COPYFILE_EXCL: 1,
  O_RDONLY: 0,
  O_WRONLY: 1,
  O_RDWR: 2,
  O_CREAT: 0x40,
  O_EXCL: 0x80,
  O_TRUNC: 0x200,
  O_APPEND: 0x400,
  O_DIRECTORY: 0x10000,
  O_NOFOLLOW: 0x20000,
  S_IFMT: 0xf000,
  S_IFREG: 0x8000,
  S_IFDIR: 0x4000,
  S_IFCHR: 0x2000,
  S_IFBLK: 0x6000,
  S_IFIFO: 0x1000,
  S_IFLNK: 0xa000,
  S_IFSOCK: 0xc000,
  S_IRWXU: 0o700,
  S_IRUSR: 0o400,
  S_IWUSR: 0o200,
  S_IXUSR: 0o100,
  S_IRWXG: 0o70,
  S_IRGRP: 0o40,
  S_IWGRP: 0o20,
  S_IXGRP: 0o10,
  S_IRWXO: 0o7,
  S_IROTH: 0o4,
  S_IWOTH: 0o2,
  S_IXOTH: 0o1,
};

class Entry {
  readonly #kind: number;

  constructor(mode: number) {
    this.#kind = mode & constants.S_IFMT;
  }

  isFile() {
    return this.#kind === constants.S_IFREG;
  }
  isDirectory() {
    return this.#kind === constants.S_IFDIR;
  }
  isSymbolicLink() {
    return this.#kind === constants.S_IFLNK;
  }
  isCharacterDevice() {
    return this.#kind === constants.S_IFCHR;
  }
  isBlockDevice() {
    return this.#kind === constants.S_IFBLK;
  }
  isFIFO() {
    return this.#kind === constants.S_IFIFO;
  }
  isSocket() {
    return this.#kind === constants.S_IFSOCK;
  }
}

export class Dirent extends Entry {
  constructor(
    readonly name: string,
    readonly parentPath: string,
    mode: number,
  ) {
    super(mode);
    // What older programs call it.
    defineHidden(this, { path: parentPath });
  }
}

export class Stats extends Entry {
  declare mode: number;
  declare size: number;
  declare atimeMs: number;
  declare mtimeMs: number;
  declare ctimeMs: number;

  constructor([mode, dev, ino, nlink, size, atimeMs, mtimeMs, ctimeMs]: StatFields) {
    super(mode);
    Object.assign(this, {
      dev,
      mode,
      nlink,
      uid: 1000,
      gid: 1000,
      rdev: 0,
      blksize: 4096,
      ino,
      size,
    });
    Object.assign(this, {
      blocks: Math.ceil(size / 512),
      atimeMs,
      mtimeMs,
      ctimeMs,
      birthtimeMs: ctimeMs,
    });
  }

  get atime() {
    return new Date(this.atimeMs);
  }
  get mtime() {
    return new Date(this.mtimeMs);
  }
  get ctime() {
    return new Date(this.ctimeMs);
  }
  get birthtime() {
    return this.ctime;
  }
}

export function statOrNull(path: string, call: "stat" | "lstat" = "stat"): Stats | null {
  try {
    return new Stats(native[call](path));
  } catch {
    return null;
  }
}

function statWith(call: "stat" | "lstat") {
  return (path: unknown, options?: { throwIfNoEntry?: boolean }): Stats | undefined =>
    options?.throwIfNoEntry === false
      ? (statOrNull(pathOf(path), call) ?? undefined)
      : mustStat(path, call);
}

export const mustStat = (path: unknown, call: "stat" | "lstat" = "stat"): Stats =>
  new Stats(onPath(call, path, (name) => native[call](name)));

export const statSync = statWith("stat");
export const lstatSync = statWith("lstat");
export const fstatSync = (fd: number): Stats =>
  new Stats(attempt("fstat", [], () => native.fstat(fd)));

export function existsSync(path: unknown): boolean {
  try {
    return statOrNull(pathOf(path)) !== null;
  } catch {
    return false;
  }
}

export function accessSync(path: unknown, mode = constants.F_OK): void {
  onPath("access", path, (name) => {
    native.access(name, mode);
  });
}

export const modeOf = (mode: number | string): number =>
  typeof mode === "string" ? parseInt(mode, 8) : mode;

export function chmodSync(path: unknown, mode: number | string): void {
  onPath("chmod", path, (name) => {
    native.chmod(name, modeOf(mode));
  });
}

export function utimesSync(path: unknown, atime: Date | number, mtime: Date | number): void {
  const ms = (time: Date | number) => (time instanceof Date ? time.getTime() : time * 1000);
  onPath("utime", path, (name) => {
    native.utime(name, ms(atime), ms(mtime));
  });
}
