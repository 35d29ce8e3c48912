// Failures of file operations, as Node words them.
import { invalidType, nodeError, withHint } from "../../errors";

const ERRORS: Record<string, [errno: number, text: string] | undefined> = {
  EPERM: [1, "operation not permitted"],
  ENOENT: [2, "no such file or directory"],
  EBADF: [9, "bad file descriptor"],
  EAGAIN: [11, "resource temporarily unavailable"],
  ENOMEM: [12, "not enough memory"],
  EACCES: [13, "permission denied"],
  EBUSY: [16, "resource busy or locked"],
  EEXIST: [17, "file already exists"],
  EXDEV: [18, "cross-device link not permitted"],
  ENOTDIR: [20, "not a directory"],
  EISDIR: [21, "illegal operation on a directory"],
  EINVAL: [22, "invalid argument"],
  EMFILE: [24, "too many open files"],
  EFBIG: [27, "file too large"],
  ENOSPC: [28, "no space left on device"],
  ESPIPE: [29, "invalid seek"],
  EROFS: [30, "read-only file system"],
  ENAMETOOLONG: [36, "name too long"],
  ENOSYS: [38, "function not implemented"],
  ENOTEMPTY: [39, "directory not empty"],
  ELOOP: [40, "too many symbolic links encountered"],
  ENOTSUP: [95, "operation not supported on socket"],
};

const HINTS: Record<string, string | undefined> = {
  ENOSPC: "The sandbox's own files have reached their limit: remove some, or raise --disk.",
  EROFS: "Only /work, /tmp and mounts that end in :rw can be written to.",
};

export function systemError(
  code: string,
  syscall: string,
  [path, dest]: (string | undefined)[],
): Error {
  const [errno, text] = ERRORS[code] ?? [5, "i/o error"];
  const paths =
    (path === undefined ? "" : ` '${path}'`) + (dest === undefined ? "" : ` -> '${dest}'`);
  const error = Object.assign(new Error(`${code}: ${text}, ${syscall}${paths}`), {
    errno: -errno,
    code,
    syscall,
  });
  return withHint(
    Object.assign(error, path !== undefined && { path }, dest && { dest }),
    HINTS[code],
  );
}

/** Runs a native operation, and makes an error of the errno that it throws. */
export function attempt<Result>(syscall: string, paths: string[], operation: () => Result): Result {
  try {
    return operation();
  } catch (code) {
    throw typeof code === "string" ? systemError(code, syscall, paths) : code;
  }
}

export function pathOf(value: unknown): string {
  let path;
  if (typeof value === "string") path = value;
  else if (value instanceof Uint8Array) path = native.decodeUtf8(value);
  else if (value instanceof URL && value.protocol === "file:")
    path = decodeURIComponent(value.pathname);
  else throw invalidType("path", "of type string or an instance of Buffer or URL", value);
  if (!path.includes("\0")) return path;
  throw nodeError(
    TypeError,
    "ERR_INVALID_ARG_VALUE",
    "The argument 'path' must be a string, Uint8Array, or URL without null bytes.",
  );
}

/** Runs a native operation on one path. */
export function onPath<Result>(
  syscall: string,
  value: unknown,
  operation: (path: string) => Result,
): Result {
  const path = pathOf(value);
  return attempt(syscall, [path], () => operation(path));
}
