// Reading and writing files.
import { nodeError } from "../../errors";
import { asBuffer, bytesOf, viewOf } from "../buffer";
import { attempt, onPath, pathOf, systemError } from "./errors";
import { constants, fstatSync, modeOf, mustStat } from "./stats";

export interface FileOptions {
  encoding?: BufferEncoding | null;
  flag?: string | number;
  mode?: number | string;
}
type Options = FileOptions | string | null | undefined;
type Position = number | bigint | null | undefined;
interface Range {
  offset?: number;
  length?: number;
  position?: Position;
}

const CHUNK_BYTES = 65536;
const { O_RDONLY, O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;

export const optionsOf = (options: Options): FileOptions =>
  typeof options === "string" ? { encoding: options as BufferEncoding } : (options ?? {});

function flagsOf(flags: string | number): number {
  if (typeof flags === "number") return flags;
  if (!/^(rs?|[wa][xs]?)\+?$/.test(flags)) {
    throw nodeError(
      TypeError,
      "ERR_INVALID_ARG_VALUE",
      `The argument 'flags' is invalid. Received '${flags}'`,
    );
  }
  const access = flags.includes("+") ? O_RDWR : flags.startsWith("r") ? O_RDONLY : O_WRONLY;
  const making = flags.startsWith("r") ? 0 : O_CREAT | (flags.startsWith("a") ? O_APPEND : O_TRUNC);
  return access | making | (flags.includes("x") ? O_EXCL : 0);
}

export function openSync(
  path: unknown,
  flags?: string | number | null,
  mode?: number | string | null,
): number {
  return onPath("open", path, (name) =>
    native.open(name, flagsOf(flags ?? "r"), modeOf(mode ?? 0o666)),
  );
}

export function closeSync(fd: number): void {
  attempt("close", [], () => {
    native.close(fd);
  });
}

function rangeOf(data: ArrayBufferView, rest: unknown[]): [Uint8Array, number] {
  const given =
    typeof rest[0] === "object" && rest[0]
      ? rest[0]
      : { offset: rest[0], length: rest[1], position: rest[2] };
  const { offset, length, position } = given as Range;
  const start = offset ?? 0;
  return [
    viewOf(data).subarray(start, start + (length ?? data.byteLength)),
    Number(position ?? -1),
  ];
}

export function readSync(fd: number, buffer: ArrayBufferView, ...rest: unknown[]): number {
  return attempt("read", [], () => native.read(fd, ...rangeOf(buffer, rest)));
}

export function writeSync(fd: number, data: unknown, ...rest: unknown[]): number {
  const [bytes, position] = ArrayBuffer.isView(data)
    ? rangeOf(data, rest)
    : [bytesOf(data, rest[1] as string | undefined, "buffer"), Number(rest[0] ?? -1)];
  writeAll(fd, bytes, position);
  return bytes.length;
}

export function writeAll(fd: number, bytes: Uint8Array, position = -1): void {
  attempt("write", [], () => {
    for (let done = 0; done < bytes.length;) {
      done += native.write(
        fd,
        done === 0 ? bytes : bytes.subarray(done),
        position < 0 ? -1 : position + done,
      );
    }
  });
}

const STANDARD: Record<string, number | undefined> = {
  "/dev/stdin": 0,
  "/dev/stdout": 1,
  "/dev/stderr": 2,
};

/** `file` is a path, a descriptor, or an object that holds one. */
function withFile<Result>(
  file: unknown,
  { flag, mode }: FileOptions,
  use: (fd: number) => Result,
): Result {
  const given =
    typeof file === "string" ? STANDARD[file] : ((file as { fd?: number } | undefined)?.fd ?? file);
  if (typeof given === "number") return use(given);
  const fd = openSync(file, flag, mode);
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

function readToEnd(fd: number): Buffer {
  const chunks = [];
  for (let size = fstatSync(fd).size || CHUNK_BYTES; ;) {
    const chunk = new Uint8Array(size);
    const count = readSync(fd, chunk);
    if (count === 0) return chunks.length === 1 ? asBuffer(chunks[0]) : Buffer.concat(chunks);
    chunks.push(count === size ? chunk : chunk.slice(0, count));
    size = CHUNK_BYTES;
  }
}

export function readFileSync(file: unknown, options?: Options): Buffer | string {
  const settings = optionsOf(options);
  const content = withFile(file, settings, readToEnd);
  return settings.encoding ? content.toString(settings.encoding) : content;
}

export function writeFileSync(file: unknown, data: unknown, options?: Options): void {
  const settings = { flag: "w", ...optionsOf(options) };
  const bytes = bytesOf(data, settings.encoding);
  withFile(file, settings, (fd) => {
    writeAll(fd, bytes);
  });
}

export function appendFileSync(file: unknown, data: unknown, options?: Options): void {
  writeFileSync(file, data, { flag: "a", ...optionsOf(options) });
}

export function truncateSync(file: unknown, size = 0): void {
  withFile(file, { flag: "r+" }, (fd) => {
    attempt("ftruncate", [], () => {
      native.ftruncate(fd, size);
    });
  });
}

export function copyFileSync(from: unknown, to: unknown, flags = 0): void {
  try {
    const flag = flags & constants.COPYFILE_EXCL ? "wx" : "w";
    writeFileSync(to, readFileSync(from), { flag, mode: mustStat(from).mode & 0o777 });
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    throw code && syscall ? systemError(code, "copyfile", [pathOf(from), pathOf(to)]) : error;
  }
}
