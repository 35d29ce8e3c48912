import { setTag } from "../lazy";
import { isBinary, viewOf } from "../node/buffer";
import { inspectAs } from "../node/inspect";

const contents = new WeakMap<object, Uint8Array>();

/** The bytes of a Blob, of binary data, or of anything else as text. */
export function contentOf(part: unknown): Uint8Array {
  return (
    contents.get(part as object) ??
    (isBinary(part) ? viewOf(part) : native.encodeUtf8(String(part)))
  );
}

export const streamOf = (bytes: Uint8Array): ReadableStream<Uint8Array> =>
  ReadableStream.from(bytes.length > 0 ? [new Uint8Array(bytes)] : []);

export class Blob {
  readonly #type: string;

  constructor(parts: Iterable<unknown> = [], options?: { type?: string }) {
    contents.set(this, Buffer.concat(Array.from(parts, contentOf)));
    this.#type = options?.type?.toLowerCase() ?? "";
  }

  get size(): number {
    return contentOf(this).length;
  }
  get type(): string {
    return this.#type;
  }

  slice(start?: number, end?: number, type?: string): Blob {
    return new Blob([contentOf(this).subarray(start, end)], { type });
  }
  stream() {
    return streamOf(contentOf(this));
  }
  bytes() {
    return Promise.resolve(new Uint8Array(contentOf(this)));
  }
  text() {
    return Promise.resolve(new TextDecoder().decode(contentOf(this)));
  }
  async arrayBuffer() {
    return (await this.bytes()).buffer;
  }
}
setTag(Blob, "Blob");
inspectAs(Blob, ["size", "type"]);

export class File extends Blob {
  readonly lastModified: number;

  constructor(
    parts: Iterable<unknown>,
    readonly name: string,
    options?: { type?: string; lastModified?: number },
  ) {
    super(parts, options);
    this.lastModified = options?.lastModified ?? Date.now();
  }
}
setTag(File, "File");
inspectAs(File, ["size", "type", "name", "lastModified"]);
