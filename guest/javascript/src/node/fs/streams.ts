// Files as streams.
import { Readable, Writable } from "node:stream";

import { afterIo } from "../../host/loop";
import { closeSync, type FileOptions, openSync, optionsOf, readSync, writeAll } from "./files";

export interface StreamOptions extends FileOptions {
  fd?: number | { fd: number };
  flags?: string;
  start?: number;
  end?: number;
  autoClose?: boolean;
  highWaterMark?: number;
  signal?: AbortSignal;
}

type Done = (error?: Error | null) => void;

/** Does the work now, and tells of it later. */
function later(work: () => void, done: Done): void {
  let failure: Error | undefined;
  try {
    work();
  } catch (error) {
    failure = error as Error;
  }
  afterIo(() => {
    done(failure);
  });
}

type FileStream = (Readable | Writable) & { fd: number | null; path: unknown };

function open(stream: FileStream, { fd, flags, mode }: StreamOptions, done: Done): void {
  if (fd !== undefined || stream.path === "/dev/stdin") {
    stream.fd = typeof fd === "object" ? fd.fd : (fd ?? 0);
    done();
    return;
  }
  later(
    () => (stream.fd = openSync(stream.path, flags, mode)),
    (error) => {
      done(error);
      if (error) return;
      stream.emit("open", stream.fd);
      stream.emit("ready");
    },
  );
}

function close(stream: FileStream, error: Error | null, done: Done): void {
  const { fd } = stream;
  stream.fd = null;
  later(
    () => {
      if (fd !== null && fd > 2) closeSync(fd);
    },
    (failure) => {
      done(error ?? failure);
    },
  );
}

export class ReadStream extends Readable {
  fd: number | null = null;
  bytesRead = 0;
  readonly #options: StreamOptions;

  constructor(
    readonly path: unknown,
    given?: StreamOptions | string,
  ) {
    const options: StreamOptions = optionsOf(given);
    const { encoding, highWaterMark, signal, autoClose = true } = options;
    super({ encoding: encoding ?? undefined, highWaterMark, signal, autoDestroy: autoClose });
    this.#options = options;
  }

  override _construct(done: Done): void {
    open(this, this.#options, done);
  }

  override _read(wanted: number): void {
    const { start, end = Infinity } = this.#options;
    const position = (start ?? 0) + this.bytesRead;
    const chunk = Buffer.alloc(Math.max(0, Math.min(wanted, end + 1 - position)));
    let count = 0;
    later(
      () =>
        (count = readSync(this.fd ?? -1, chunk, {
          position: start === undefined ? null : position,
        })),
      (error) => {
        this.bytesRead += count;
        if (error) this.destroy(error);
        else this.push(count > 0 ? chunk.subarray(0, count) : null);
      },
    );
  }

  override _destroy(error: Error | null, done: Done): void {
    close(this, error, done);
  }

  close(done?: () => void): void {
    if (done) this.once("close", done);
    this.destroy();
  }
}

export class WriteStream extends Writable {
  fd: number | null = null;
  bytesWritten = 0;
  readonly #options: StreamOptions;

  constructor(
    readonly path: unknown,
    given?: StreamOptions | string,
  ) {
    const options: StreamOptions = { flags: "w", ...optionsOf(given) };
    const { encoding, highWaterMark, signal, autoClose = true } = options;
    super({
      defaultEncoding: encoding ?? undefined,
      highWaterMark,
      signal,
      autoDestroy: autoClose,
    });
    this.#options = options;
  }

  override _construct(done: Done): void {
    open(this, this.#options, done);
  }

  override _writev(chunks: { chunk: Buffer }[], done: Done): void {
    const { start } = this.#options;
    later(() => {
      for (const { chunk } of chunks) {
        writeAll(this.fd ?? -1, chunk, start === undefined ? -1 : start + this.bytesWritten);
        this.bytesWritten += chunk.length;
      }
    }, done);
  }

  override _destroy(error: Error | null, done: Done): void {
    close(this, error, done);
  }

  close(done?: () => void): void {
    if (done) this.once("close", done);
    this.end();
  }
}
