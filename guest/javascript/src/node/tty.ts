// Standard output and error. They are never terminals, and writing to them is synchronous.
import { Readable, Writable } from "node:stream";

import { nextTick } from "../host/loop";
import { bytesOf } from "./buffer";
import { writeAll } from "./fs/files";

export class WriteStream extends Writable {
  constructor(readonly fd: number) {
    super({ autoDestroy: false });
  }

  override write(chunk: unknown, encoding?: unknown, callback?: unknown): boolean {
    const named = typeof encoding === "string";
    writeAll(
      this.fd,
      typeof chunk === "string" && !named
        ? native.encodeUtf8(chunk)
        : bytesOf(chunk, named ? encoding : null, "chunk"),
    );
    const done = typeof encoding === "function" ? encoding : callback;
    if (done) nextTick(done);
    return true;
  }

  override _write(chunk: Uint8Array, _: string, done: () => void): void {
    writeAll(this.fd, chunk);
    done();
  }

  /** A pipeline may end it, but it must stay open. */
  override end(chunk?: unknown, ...rest: unknown[]): this {
    if (chunk && typeof chunk !== "function") this.write(chunk, ...rest);
    nextTick(() => this.emit("finish"));
    return this;
  }

  override destroy(): this {
    return this;
  }
}

export const isatty = (): boolean => false;
export { Readable as ReadStream };
