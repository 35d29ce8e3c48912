// `fs/promises`.
import type { Callback } from "../../errors";
import readline from "../readline";
import { constants } from "./stats";
import { ReadStream, type StreamOptions, WriteStream } from "./streams";
import { operations, runAsync } from "./sync";

function run(operation: Callback, ...args: unknown[]): Promise<unknown> {
  return new Promise((resolve, reject) => {
    runAsync(operation, args, (error, result) => {
      if (error) reject(error);
      else resolve(result);
    });
  });
}

class FileHandle {
  constructor(public fd: number) {}

  #run(name: string, ...args: unknown[]): Promise<unknown> {
    return run(operations[name], this.fd, ...args);
  }

  async read(first?: unknown, ...rest: unknown[]) {
    const given = ArrayBuffer.isView(first);
    const buffer = given
      ? first
      : ((first as { buffer?: Buffer } | undefined)?.buffer ?? Buffer.alloc(16384));
    return { bytesRead: await this.#run("read", buffer, ...(given ? rest : [first])), buffer };
  }

  async write(buffer: unknown, ...rest: unknown[]) {
    return { bytesWritten: await this.#run("write", buffer, ...rest), buffer };
  }

  readFile(options?: unknown) {
    return this.#run("readFile", options);
  }
  writeFile(data: unknown, options?: unknown) {
    return this.#run("writeFile", data, options);
  }
  appendFile(data: unknown, options?: unknown) {
    return this.#run("appendFile", data, options);
  }
  truncate(size?: number) {
    return this.#run("ftruncate", size);
  }
  stat() {
    return this.#run("fstat");
  }
  sync() {
    return this.#run("fsync");
  }
  datasync() {
    return this.#run("fdatasync");
  }

  /** The stream takes over the descriptor, and closes it. */
  #lend<Stream extends ReadStream | WriteStream>(stream: Stream): Stream {
    stream.once("close", () => (this.fd = -1));
    this.#borrower = stream;
    return stream;
  }

  #borrower: ReadStream | WriteStream | undefined;

  createReadStream(options?: StreamOptions) {
    return this.#lend(new ReadStream(undefined, { ...options, fd: this.fd }));
  }
  createWriteStream(options?: StreamOptions) {
    return this.#lend(new WriteStream(undefined, { ...options, fd: this.fd }));
  }
  readLines(options?: StreamOptions) {
    return readline.createInterface({ input: this.createReadStream(options) });
  }

  async close(): Promise<void> {
    if (this.#borrower) this.#borrower.destroy();
    else if (this.fd >= 0) await this.#run("close");
    this.fd = -1;
  }

  [Symbol.asyncDispose]() {
    return this.close();
  }
}

const ON_DESCRIPTORS = /^(f[a-z]+|read|write|close|exists)$/;

export default {
  ...Object.fromEntries(
    Object.entries(operations)
      .filter(([name]) => !ON_DESCRIPTORS.test(name))
      .map(([name, operation]) => [name, run.bind(null, operation)]),
  ),
  constants,
  open: async (...args: unknown[]) =>
    new FileHandle((await run(operations.open, ...args)) as number),
  async writeFile(file: unknown, data: unknown, options?: unknown) {
    const chunked =
      Object(data) === data &&
      !ArrayBuffer.isView(data) &&
      (Symbol.iterator in (data as object) || Symbol.asyncIterator in (data as object));
    const content = chunked
      ? await process.getBuiltinModule("stream/consumers").buffer(data as AsyncIterable<unknown>)
      : data;
    await run(operations.writeFile, file, content, options);
  },
  async *glob(...args: unknown[]) {
    yield* (await run(operations.glob, ...args)) as string[];
  },
};
