// The `buffer` package, with native encodings and what Node has gained since.
import { Buffer, kMaxLength } from "npm:buffer";

import { invalidType } from "../errors";
import { defineHidden, defineLazy } from "../lazy";

/** The same bytes as a Buffer, without a copy. */
export function asBuffer(bytes: Uint8Array): Buffer<ArrayBuffer> {
  return Object.setPrototypeOf(bytes, Buffer.prototype as object) as Buffer<ArrayBuffer>;
}

export function viewOf(data: ArrayBufferView | ArrayBufferLike): Uint8Array {
  return ArrayBuffer.isView(data)
    ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    : new Uint8Array(data);
}

export const isBinary = (data: unknown): data is ArrayBufferView | ArrayBuffer =>
  ArrayBuffer.isView(data) || data instanceof ArrayBuffer;

/** The bytes of an argument that may be text or binary. */
export function bytesOf(data: unknown, encoding?: string | null, name = "data"): Uint8Array {
  if (typeof data === "string") return Buffer.from(data, (encoding ?? "utf8") as BufferEncoding);
  if (isBinary(data)) return viewOf(data);
  throw invalidType(name, "of type string or an instance of Buffer, TypedArray, or DataView", data);
}

function encodeNatively(text: string, encoding: unknown): Uint8Array | undefined {
  const name = typeof encoding === "string" && encoding ? encoding.toLowerCase() : "utf8";
  if (name === "utf8" || name === "utf-8") return native.encodeUtf8(text);
  return name === "base64" || name === "base64url" ? native.fromBase64(text) : undefined;
}

type Method = (this: unknown, ...args: unknown[]) => unknown;
const statics = { ...Buffer } as unknown as Record<string, Method>;
const methods = { ...(Buffer.prototype as object) } as { toString: Method };

Object.assign(Buffer, {
  from(value: unknown, encoding?: unknown, length?: unknown) {
    const bytes = typeof value === "string" && encodeNatively(value, encoding);
    if (bytes) return asBuffer(bytes);
    if (value === undefined || value === null || typeof value === "number") {
      const error = invalidType(
        "",
        "of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object",
        value,
      );
      throw Object.assign(error, { message: error.message.replace('""', "first") });
    }
    return statics.from(value, encoding, length);
  },
  byteLength(value: unknown, encoding?: unknown) {
    const bytes = typeof value === "string" && encodeNatively(value, encoding);
    return bytes ? bytes.length : statics.byteLength(value, encoding);
  },
  isEncoding: (encoding: unknown) => encoding === "base64url" || statics.isEncoding(encoding),
  isBuffer: (value: unknown) => value instanceof Buffer,
});

function toString(this: Buffer, encoding = "utf8", start?: number, end?: number): unknown {
  const name = typeof encoding === "string" ? encoding.toLowerCase() : "utf8";
  const whole = start === undefined && end === undefined;
  const part = whole
    ? this
    : viewOf(this).subarray(Math.max(start ?? 0, 0), end && Math.max(end, 0));
  if (name === "utf8" || name === "utf-8") return native.decodeUtf8(part);
  if (name === "hex") return native.toHex(part);
  if (name === "base64") return native.toBase64(part);
  if (name !== "base64url") return methods.toString.call(this, encoding, start, end);
  return native.toBase64(part).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

const INSPECTED_BYTES = 50;

function inspect(this: Buffer): string {
  const more = this.length - INSPECTED_BYTES;
  const rest = more > 0 ? ` ... ${String(more)} more byte${more > 1 ? "s" : ""}` : "";
  return `<Buffer ${this.toString("hex", 0, INSPECTED_BYTES).replace(/..(?!$)/g, "$& ")}${rest}>`;
}

defineHidden(Buffer.prototype as object, {
  toString,
  toLocaleString: toString,
  inspect,
  [Symbol.for("nodejs.util.inspect.custom")]: inspect,
});

// The package has Node's second spelling for the small integers alone.
for (const name of Object.keys(Buffer.prototype as object)) {
  if (!name.includes("BigUInt")) continue;
  const method: unknown = Reflect.get(Buffer.prototype as object, name);
  defineHidden(Buffer.prototype as object, { [name.replace("UInt", "Uint")]: method });
}

export function btoa(data: unknown): string {
  const text = String(data);
  if (/[\u0100-\uffff]/.test(text))
    throw new DOMException("Invalid character", "InvalidCharacterError");
  return native.toBase64(Buffer.from(text, "latin1"));
}

export function atob(data: unknown): string {
  const text = String(data).replace(/[\t\n\f\r ]/g, "");
  const digits = text.length % 4 === 0 ? text.replace(/==?$/, "") : text;
  if (/[^A-Za-z\d+/]/.test(digits))
    throw new DOMException("Invalid character", "InvalidCharacterError");
  if (digits.length % 4 === 1) {
    throw new DOMException(
      "The string to be decoded is not correctly encoded.",
      "InvalidCharacterError",
    );
  }
  return asBuffer(native.fromBase64(digits)).toString("latin1");
}

const buffer = {
  Buffer,
  atob,
  btoa,
  kMaxLength,
  constants: { MAX_LENGTH: kMaxLength, MAX_STRING_LENGTH: 2 ** 30 - 1 },
  isUtf8: (data: Uint8Array) => native.decodeUtf8(data, true) !== undefined,
  isAscii: (data: Uint8Array) => viewOf(data).every((byte) => byte < 128),
};
defineLazy(buffer, "Blob", () => Blob);
defineLazy(buffer, "File", () => File);

export { Buffer };
export default buffer;
