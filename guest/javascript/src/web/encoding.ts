import { nodeError } from "../errors";
import { load, setTag } from "../lazy";
import { bytesOf } from "../node/buffer";

export class TextEncoder {
  get encoding(): string {
    return "utf-8";
  }

  encode(text: unknown = ""): Uint8Array {
    return native.encodeUtf8(String(text));
  }

  encodeInto(text: string, target: Uint8Array): { read: number; written: number } {
    const bytes = native.encodeUtf8(text.slice(0, target.length + 1));
    const fitting = bytes.subarray(0, wholeCharacters(bytes.subarray(0, target.length)));
    target.set(fitting);
    return { read: native.decodeUtf8(fitting).length, written: fitting.length };
  }
}
setTag(TextEncoder, "TextEncoder");

/** The length without a character that is cut off at the end. */
function wholeCharacters(bytes: Uint8Array): number {
  for (let back = 1; back <= 3 && back <= bytes.length; back++) {
    const byte = bytes[bytes.length - back];
    if (byte >> 6 !== 2) return Math.clz32(~(byte << 24)) > back ? bytes.length - back : bytes.length;
  }
  return bytes.length;
}

export class TextDecoder {
  readonly encoding: string;
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  readonly #legacy;
  #held = new Uint8Array();
  #started = false;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    this.#legacy = /^utf-?8$/i.test(label) ? undefined : new (load("web/legacy-decoder").TextDecoder)(label, { fatal, ignoreBOM });
    this.encoding = this.#legacy?.encoding ?? "utf-8";
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(data: unknown = new Uint8Array(), { stream = false } = {}): string {
    const fresh = bytesOf(data, null, "input");
    if (this.#legacy) return this.#legacy.decode(fresh, { stream });
    const bytes = this.#held.length > 0 ? Buffer.concat([this.#held, fresh]) : fresh;
    const end = stream ? wholeCharacters(bytes) : bytes.length;
    const text = native.decodeUtf8(bytes.subarray(0, end), this.fatal);
    const marked = !this.#started && !this.ignoreBOM && text?.startsWith("\uFEFF");
    this.#held = Uint8Array.from(bytes.subarray(end));
    this.#started = stream && (this.#started || end > 0);
    if (text === undefined) {
      throw nodeError(TypeError, "ERR_ENCODING_INVALID_ENCODED_DATA", "The encoded data was not valid for encoding utf-8");
    }
    return marked ? text.slice(1) : text;
  }
}
setTag(TextDecoder, "TextDecoder");
